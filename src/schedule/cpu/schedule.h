#pragma once

#include "schedule/cpu/amx.h"
#include "schedule/cpu/next_chunk.h"
#include "schedule/cpu/plan.h"
#include "schedule/cpu/sparse_rows.h"
#include "schedule/cpu/threads.h"
#include "schedule/cpu/tuning.h"

namespace ingot::cpu {

struct Nest {
  VectorKernel kernel;
  Tiles tiles;
};

// The code for one step, and for all that are like it. It takes its buffers, then its axes, then the status
// and the queue of NextChunk if it needs them.
struct Function {
  const Cpu* cpu;
  std::variant<std::vector<Nest>, AmxNest, loops::Selection, ForestNest> body;
  std::optional<SparseRows> sparse_rows;  // In place of the nests, in a call with many zeros.
  size_t buffers = 0;
  std::vector<Dim> axes;
  bool has_checks = false;
  bool fetches_next_chunk = false;
  bool is_shared = false;          // Threads can each run a part of it. See codegen/team.h for its arguments.
  bool hoists_invariants = false;  // Out of loops. That takes registers, which float kernels cannot spare.
  std::string tuning_key, tuning_label;
};

struct Call {
  int function = -1;
  std::vector<std::pair<int, Dim>>
      buffers;                  // The routine's buffer and a byte offset, for each of the function's.
  std::vector<Tensor> numbers;  // Constants that are passed as further buffers.
  std::vector<Dim> sizes;       // For each of the function's axes.
};

// How each level of a target runs a Plan, whose steps it points to. Code generation has nothing left to
// choose.
struct Schedule {
  Target target;  // With the variants that the model has a use for.
  bool reproducible = false;
  std::vector<Function> functions;
  std::vector<std::unordered_map<const Step*, Call>> calls;  // By level, for each kernel and selection.
  std::optional<NextChunk> next_chunk;
  Threading threading;
};

inline bool needs_function(const Step& step) {
  return lists_in(step).empty() && !std::holds_alternative<loops::Invocation>(step);
}

struct ScheduleOptions {
  Target target;
  bool reproducible = false;
  bool avoids_amx = false;
  Tuning tuning;
  int64_t least_task_work = kLeastTaskWork;
};

Schedule make_schedule(const Plan& plan, const ScheduleOptions& options);

// Throws an InternalError.
void verify(const Schedule& schedule, const Plan& plan);
std::string to_string(const Schedule& schedule, const Plan& plan);

}  // namespace ingot::cpu
