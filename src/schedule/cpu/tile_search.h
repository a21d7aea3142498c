#pragma once

#include "schedule/cpu/tiles.h"

// The cost model from which a reduction's register tile is chosen.
namespace ingot::cpu {

// A sum over at most this many taps of a window is unrolled.
inline constexpr int kMostTaps = 5;
// With more rows, the time to load the weights does not matter.
inline constexpr int64_t kMostPrefetchingRows = 256;
inline constexpr int64_t kLongLoop = 1024;

// The instructions that the included expressions take for one vector.
int cost_of(const VectorKernel& kernel, const std::vector<bool>& included);

// One step of a tile's sum, in instructions.
struct StepWork {
  double arithmetic = 0;
  double loads = 0;
  double streamed_bytes = 0;  // From the second-level cache.
  int chains = 1;
};
double cycles_of_step(const Cpu& cpu, const StepWork& work);

// Sets the unrolling, chains, order and cycles of `tiles`, whose lanes are given.
void search_register_tile(const VectorKernel& kernel, const Cpu& cpu, bool fuses, bool may_chain,
                          const Variant& variant, Tiles& tiles);

}  // namespace ingot::cpu
