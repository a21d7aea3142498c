#include "codegen/folded_tail.h"

#include "schedule/cpu/tails.h"

namespace ingot::codegen {
namespace {

Vec repeated(const Vec& run, int lanes) {
  std::vector<int> order(lanes);
  for (int lane = 0; lane < lanes; ++lane) order[lane] = lane % run.lanes;
  return permute(run, run, order);
}

// Adds neighbouring lanes, two vectors at a time so that every addition is full.
Vecs sums_of_pairs(const Vecs& vectors) {
  std::vector<int> even;
  std::vector<int> odd;
  for (int lane = 0; lane < vectors[0].lanes; ++lane) {
    even.push_back(2 * lane);
    odd.push_back(2 * lane + 1);
  }
  Vecs sums;
  for (size_t i = 0; i < vectors.size(); i += 2) {
    const Vec& next = vectors[std::min(i + 1, vectors.size() - 1)];
    sums.push_back(permute(vectors[i], next, even));
    sums.back() = sums.back() + permute(vectors[i], next, odd);
  }
  return sums;
}

}  // namespace

int FoldedSums::totals_of(const Cell& cell) const {
  return cpu::totals_for(tile_.lanes_at(cell).width, tiles_.folded_steps, tiles_.lanes);
}

size_t FoldedSums::total_count() const {
  size_t count = 0;
  for (const Cell& cell : cells_) count += totals_of(cell);
  return count;
}

// Steps past the end of the sum multiply zeros.
Vecs FoldedSums::weights_for(Cell cell, const Lanes& steps) const {
  const int width = tile_.lanes_at(cell).width;
  Vecs by_step;
  for (; cell.back() < steps.count; ++cell.back())
    by_step.push_back(tile_.wide_value(kernel_.term().operands[1], cell, width));
  by_step.resize(steps.width, broadcast(by_step[0].like(0), width));
  const Vec all = joined_vectors(by_step);
  Vecs folded;
  for (int total = 0; total < totals_of(cell); ++total) {
    std::vector<int> order;
    for (int lane = total * tiles_.lanes; lane < (total + 1) * tiles_.lanes; ++lane)
      order.push_back(lane % steps.width * width + lane / steps.width % width);
    folded.push_back(permute(all, all, order));
  }
  return folded;
}

Vecs FoldedSums::add_steps(Vecs totals) const {
  const Lanes steps{tiles_.folded_steps, tile_.block(kernel_.loop_count() - 1).count};
  std::vector<Vecs> weights;
  Vec inputs;
  auto total = totals.begin();
  for (const Cell& cell : cells_) {
    const size_t column = cell[kernel_.vector_loop];
    if (column == weights.size()) weights.push_back(weights_for(cell, steps));
    if (column == 0) inputs = repeated(tile_.load_run(kernel_.term().operands[0], cell, steps), tiles_.lanes);
    for (const Vec& own : weights[column]) {
      *total = mul_add(inputs, own, *total);
      ++total;
    }
  }
  return totals;
}

Vecs FoldedSums::unfold(const Vecs& totals) const {
  std::vector<Vecs> by_column(tile_.block(kernel_.vector_loop).count);
  auto total = totals.begin();
  for (const Cell& cell : cells_) {
    for (int i = 0; i < totals_of(cell); ++i) by_column[cell[kernel_.vector_loop]].push_back(*total++);
  }
  for (Vecs& sums : by_column) {
    for (int left = tiles_.folded_steps; left > 1; left /= 2) sums = sums_of_pairs(sums);
  }
  Vecs results;
  for (const Cell& cell : cells_) {
    const auto row = static_cast<int>(results.size() / by_column.size());
    const int start = row * totals_of(cell) * tiles_.lanes / tiles_.folded_steps;
    const Vec& sums = by_column[cell[kernel_.vector_loop]][start / tiles_.lanes];
    const int lane = start % tiles_.lanes;
    results.push_back(permute(sums, sums, axis_range(lane, lane + tile_.lanes_at(cell).width)));
    if (const int bias = kernel_.reduction->start; bias >= 0)
      results.back() = results.back() + tile_.value(bias, cell);
  }
  return results;
}

}  // namespace ingot::codegen
