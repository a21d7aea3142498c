#pragma once

#include "codegen/tiles.h"

// The cost model from which a reduction's register tile is chosen.
namespace ingot::codegen {

// A sum over at most this many taps of a window is unrolled.
inline constexpr int kMostTaps = 5;
// With more rows, the time to load the weights does not matter.
inline constexpr int64_t kMostPrefetchingRows = 256;
inline constexpr int64_t kLongLoop = 1024;

// The tile between the largest and a single position, for the end of a loop whose length is known at run
// time.
inline int middle_tile(int unroll, int lanes) { return lanes == 1 ? unroll / 3 : 0; }

// The instructions that the included expressions take for one vector.
int cost_of(const plan::Kernel& kernel, const std::vector<bool>& included);

// Sets the unrolling, chains and order of `tiles`, whose lanes are given.
void search_register_tile(const plan::Kernel& kernel, const Cpu& cpu, bool fuses, bool may_chain,
                          Tiles& tiles);

}  // namespace ingot::codegen
