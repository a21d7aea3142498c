#include "codegen/folded_tail.h"

#include "codegen/block_sums.h"
#include "codegen/tile_search.h"
#include "plan/repairs.h"

namespace ingot::codegen {
namespace {

using plan::Kernel;

// Narrower vectors waste too little.
constexpr int kFewestFoldedLanes = 8;
constexpr int64_t kFewestFoldedRows = 4;
constexpr int64_t kMostFoldedRows = 16;
// A second loop nest costs compile time.
constexpr double kLeastFoldingGain = 0.02;

// The longest loop along which the weights stay the same. Inner loops win ties.
int loop_of_rows(const Kernel& kernel, plan::LoopSet weight_loops) {
  int best = -1;
  int64_t most_rows = kFewestFoldedRows;
  for (int loop = 0; loop < kernel.parallel; ++loop) {
    const int64_t rows = std::min(plan::estimate(kernel.extent(loop)), kMostFoldedRows);
    if (loop != kernel.vector_loop && !plan::has(weight_loops, loop) && rows >= most_rows)
      std::tie(best, most_rows) = std::pair(loop, rows);
  }
  return best;
}

// Whether it is a float32 product whose first factor lies in order along the sum, and is the same in all
// lanes.
bool can_fold(const Kernel& kernel) {
  const int column = kernel.vector_loop;
  const int step = kernel.loop_count() - 1;
  if (!kernel.is_contraction() || kernel.mode != Kernel::Mode::Plain || column < 0 ||
      column >= kernel.parallel || step < kernel.parallel || !kernel.extent(column).is_constant() ||
      !kernel.extent(step).is_constant())
    return false;
  const plan::Expr& inputs = kernel.factor(0);
  const plan::LoopSet looked_up = kernel.lookup_loops(inputs.index, kernel.dependences());
  return inputs.dtype == DType::F32 && kernel.factor(1).dtype == DType::F32 &&
         !inputs.index.mentions(kernel.name(column)) && !plan::has(looked_up, column) &&
         inputs.index.coefficient_of(kernel.name(step)) == Dim(1) && !plan::has(looked_up, step);
}

int totals_for(int columns, int folded_steps, int lanes) {
  return std::max(static_cast<int>(std::bit_ceil<unsigned>(columns)) * folded_steps / lanes, 1);
}

// Empty if too few rows fit the registers.
std::optional<Tiles> folded_tiles(const Kernel& kernel, const Cpu& cpu, const Tiles& plain, int row,
                                  int columns, int steps) {
  Tiles tiles{cpu.vector_bytes / size_of(DType::F32), plain.order, std::vector<int>(kernel.loops.size(), 1)};
  const int whole = columns / tiles.lanes;
  const int cells = (columns + tiles.lanes - 1) / tiles.lanes;
  const int totals =
      whole * steps + (cells > whole ? totals_for(columns % tiles.lanes, steps, tiles.lanes) : 0);
  // Each vector of weights takes a register, and so does the order of its shuffle.
  const int64_t room = std::min<int64_t>((cpu.registers - 2 * totals - 2) / totals, kMostFoldedRows);
  if (room < kFewestFoldedRows) return std::nullopt;
  const int64_t all_rows = plan::estimate(kernel.extent(row));
  const int64_t row_tiles = (all_rows + room - 1) / room;
  const bool evenly = kernel.extent(row).is_constant();
  tiles.unroll[row] =
      static_cast<int>(evenly ? (all_rows + row_tiles - 1) / row_tiles : std::min(room / 4 * 4, all_rows));
  tiles.unroll[kernel.vector_loop] = cells;
  tiles.unroll.back() = tiles.folded_steps = steps;
  tiles.tail_columns = columns;
  plan_epilogue(kernel, cpu, tiles);
  plan_blocks(kernel, false, tiles);

  double terms = 1;
  for (int loop = kernel.parallel; loop < kernel.loop_count(); ++loop)
    terms *= static_cast<double>(plan::estimate(kernel.extent(loop)));
  const int64_t length = kernel.extent(kernel.loop_count() - 1).value();
  const double rounds_in_step =
      static_cast<double>(ceil_div(length, steps).value()) / static_cast<double>(length);
  const int rows = tiles.unroll[row];
  const int shuffles = whole * steps * (steps / 2) + (cells - whole) * steps;
  const double round = cycles_of_step(
      cpu, {.arithmetic = 1.0 * rows * totals + shuffles, .loads = 1.0 * rows + cells * steps});
  const double unfolding =
      cycles_of_step(cpu, {.arithmetic = rows * (3.0 * totals * (steps - 1) / steps + 2 * cells)});
  tiles.cycles = (round * rounds_in_step + unfolding / terms) / rows;
  return tiles;
}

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

std::optional<Kernel> without_tail(Kernel kernel, int columns) {
  const int column = kernel.vector_loop;
  if (kernel.extent(column) == columns) return std::nullopt;
  kernel.loops[column] = Dim::index(kernel.name(column), kernel.extent(column) - columns);
  return kernel;
}

std::optional<Tiles> tiles_for_tail(const Kernel& kernel, const Cpu& cpu, const Tiles& plain) {
  const int lanes = cpu.vector_bytes / size_of(DType::F32);
  if (lanes < kFewestFoldedLanes || !can_fold(kernel) || plan::repair_in(kernel)) return std::nullopt;
  const int row =
      loop_of_rows(kernel, kernel.dependences()[kernel.exprs[kernel.reduction->term].operands[1]]);
  if (row < 0) return std::nullopt;
  const int64_t width = kernel.extent(kernel.vector_loop).value();
  const auto in_last_vector = static_cast<int>((width - 1) % lanes + 1);
  std::optional<Tiles> best;
  double least = plain.cycles * (1 - kLeastFoldingGain);
  for (const int columns : {in_last_vector, in_last_vector + lanes}) {
    if (columns > width) break;
    const std::optional<Kernel> rest = without_tail(kernel, columns);
    // A tail does not fetch its weights ahead, which takes back what a full vector gains.
    if (rest && columns % lanes == 0 && plain.prefetch.lines > 0) continue;
    const double others = rest ? choose_tiles(*rest, cpu, false).cycles : 0;
    for (const int steps : {2, 4}) {
      const std::optional<Tiles> tiles = folded_tiles(kernel, cpu, plain, row, columns, steps);
      if (tiles && others + tiles->cycles < least)
        std::tie(best, least) = std::pair(tiles, others + tiles->cycles);
    }
  }
  return best;
}

int FoldedSums::totals_of(const Cell& cell) const {
  return totals_for(tile_.lanes_at(cell).width, tiles_.folded_steps, tiles_.lanes);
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
    by_step.push_back(tile_.wide_value(kernel_.exprs[kernel_.reduction->term].operands[1], cell, width));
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
    if (column == 0)
      inputs = repeated(tile_.load_run(kernel_.exprs[kernel_.reduction->term].operands[0], cell, steps),
                        tiles_.lanes);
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
