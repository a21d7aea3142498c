#pragma once

#include "codegen/tile_evaluator.h"
#include "schedule/cpu/tiles.h"

namespace ingot::codegen {

// The sums of the cells of a tile that schedule/cpu/tails.h describes. A cell that is `width` lanes wide has
// width * folded_steps / lanes totals.
class FoldedSums {
 public:
  FoldedSums(const cpu::VectorKernel& kernel, const cpu::Tiles& tiles, TileEvaluator& tile,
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

  const cpu::VectorKernel& kernel_;
  const cpu::Tiles& tiles_;
  TileEvaluator& tile_;
  const std::vector<Cell>& cells_;
};

}  // namespace ingot::codegen
