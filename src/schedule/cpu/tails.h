// A product whose width leaves a few columns over would spend a whole vector on them at each step, and one
// that is a single vector wide needs a load for each multiply-add. Such last columns get a tile of their own,
// whose lanes also hold neighbouring steps of the sum:
//
//     inputs    x0  x1  x2  x3 |  x0  x1  x2  x3 | ...   one load, which repeats itself
//     weights  w00 w10 w20 w30 | w01 w11 w21 w31 | ...   shuffled once for all rows of the tile
#pragma once

#include "schedule/cpu/tiles.h"

namespace ingot::cpu {

// The tile for the last columns, if one beats the `plain` tiles. It changes the order of their sums.
std::optional<Tiles> tiles_for_tail(const VectorKernel& kernel, const Cpu& cpu, const Tiles& plain);

// What is left for other tiles, if anything is.
std::optional<VectorKernel> without_tail(VectorKernel kernel, int columns);

// The totals that one row of so many columns takes.
int totals_for(int columns, int folded_steps, int lanes);

}  // namespace ingot::cpu
