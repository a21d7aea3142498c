// How the caller's threads share a call. Each takes whole tiles, strips or chunks of the code that one thread
// would run, so the bits stay the same.
#pragma once

#include "schedule/cpu/plan.h"
#include "schedule/cpu/tiles.h"

namespace ingot::cpu {

// Work is counted in operations on one lane. A task is worth an executor's time from about 8 us on.
inline constexpr int64_t kLeastTaskWork = 400'000;
inline constexpr int64_t kMostTasks = 256;

struct SharedStrips {
  // Each ends the body of the one before. The steps ahead of it fill own buffers, so that any task can repeat
  // them.
  std::vector<const Strips*> levels;
  std::map<int, Dim> own_offsets;  // Of the buffers that each task needs for itself, in its own scratch.
};

struct Threading {
  int64_t least_task_work = kLeastTaskWork;
  std::unordered_map<const Step*, Dim> work;  // Of the kernels and strips that can be shared.
  std::unordered_map<const Step*, SharedStrips> strips;
  Shape greatest_works;  // In terms of the model's axes. No step has more than the greatest of them.
  Dim first_bytes;       // The scratch of the first task, and of each if they split the batch.
  Dim own_bytes;         // The scratch of each task but the first, if they share steps.
};

Threading plan_threads(const Plan& plan, int64_t least_task_work);

// Of how many loops, in the order of `tiles`, the tiles are counted through and dealt out.
int loops_to_share(const VectorKernel& kernel, const Tiles& tiles, int64_t least_task_work);

}  // namespace ingot::cpu
