// A product whose width leaves a few columns over would spend a whole vector on them at each step, and one
// that is a single vector wide needs a load for each multiply-add. Such last columns get a tile of their own,
// whose lanes also hold neighbouring steps of the sum:
//
//     inputs    x0  x1  x2  x3 |  x0  x1  x2  x3 | ...   one load, which repeats itself
//     weights  w00 w10 w20 w30 | w01 w11 w21 w31 | ...   shuffled once for all rows of the tile
#pragma once

#include "codegen/tile_evaluator.h"
#include "codegen/tiles.h"

namespace ingot::codegen {

// The tile for the last columns, if one beats the `plain` tiles. It changes the order of their sums.
std::optional<Tiles> tiles_for_tail(const plan::Kernel& kernel, const Cpu& cpu, const Tiles& plain);

// What is left for other tiles, if anything is.
std::optional<plan::Kernel> without_tail(plan::Kernel kernel, int columns);

// The sums of the current tile's cells. A cell that is `width` lanes wide has width * folded_steps / lanes
// totals.
class FoldedSums {
 public:
  FoldedSums(const plan::Kernel& kernel, const Tiles& tiles, TileEvaluator& tile,
             const std::vector<Cell>& cells)
      : kernel_(kernel), tiles_(tiles), tile_(tile), cells_(cells) {}

  size_t total_count() const;
  // Adds the steps of the innermost loop's block.
  Vecs add_steps(Vecs totals) const;
  // One result for each cell.
  Vecs unfold(const Vecs& totals) const;

 private:
  int totals_of(const Cell& cell) const;
  Vecs weights_for(Cell cell, const Lanes& steps) const;

  const plan::Kernel& kernel_;
  const Tiles& tiles_;
  TileEvaluator& tile_;
  const std::vector<Cell>& cells_;
};

}  // namespace ingot::codegen
