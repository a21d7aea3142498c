#include "schedule/cpu/tails.h"

#include "loops/repairs.h"
#include "schedule/cpu/tile_search.h"

namespace ingot::cpu {
namespace {

// Narrower vectors waste too little.
constexpr int kFewestFoldedLanes = 8;
constexpr int64_t kFewestFoldedRows = 4;
constexpr int64_t kMostFoldedRows = 16;
// A second loop nest costs compile time.
constexpr double kLeastFoldingGain = 0.02;

// The longest loop along which the weights stay the same. Inner loops win ties.
int loop_of_rows(const VectorKernel& kernel, LoopSet weight_loops) {
  int best = -1;
  int64_t most_rows = kFewestFoldedRows;
  for (int loop = 0; loop < kernel.parallel; ++loop) {
    const int64_t rows = std::min(estimate(kernel.extent(loop)), kMostFoldedRows);
    if (loop != kernel.vector_loop && !has(weight_loops, loop) && rows >= most_rows)
      std::tie(best, most_rows) = std::pair(loop, rows);
  }
  return best;
}

// Whether it is a float32 product whose first factor lies in order along the sum, and is the same in all
// lanes.
bool can_fold(const VectorKernel& kernel) {
  const int column = kernel.vector_loop;
  const int step = kernel.loop_count() - 1;
  if (!kernel.is_contraction() || kernel.decodes || kernel.mode != Kernel::Mode::Plain ||
      !kernel.lanes_hold_results() || step < kernel.parallel || !kernel.extent(column).is_constant() ||
      !kernel.extent(step).is_constant())
    return false;
  const Expr& inputs = kernel.factor(0);
  const LoopSet looked_up = kernel.lookup_loops(inputs.index, kernel.dependences());
  return inputs.dtype == DType::F32 && kernel.factor(1).dtype == DType::F32 &&
         !inputs.index.mentions(kernel.name(column)) && !has(looked_up, column) &&
         inputs.index.coefficient_of(kernel.name(step)) == Dim(1) && !has(looked_up, step);
}

// Empty if too few rows fit the registers.
std::optional<Tiles> folded_tiles(const VectorKernel& kernel, const Cpu& cpu, const Tiles& plain, int row,
                                  int columns, int steps) {
  Tiles tiles{cpu.vector_bytes / size_of(DType::F32), plain.order, std::vector<int>(kernel.loops.size(), 1)};
  const int whole = columns / tiles.lanes;
  const int cells = (columns + tiles.lanes - 1) / tiles.lanes;
  const int totals =
      whole * steps + (cells > whole ? totals_for(columns % tiles.lanes, steps, tiles.lanes) : 0);
  // Each vector of weights takes a register, and so does the order of its shuffle.
  const int64_t room = std::min<int64_t>((cpu.registers - 2 * totals - 2) / totals, kMostFoldedRows);
  if (room < kFewestFoldedRows) return std::nullopt;
  const int64_t all_rows = estimate(kernel.extent(row));
  const int64_t row_tiles = (all_rows + room - 1) / room;
  const bool evenly = kernel.extent(row).is_constant();
  tiles.unroll[row] =
      static_cast<int>(evenly ? (all_rows + row_tiles - 1) / row_tiles : std::min(room / 4 * 4, all_rows));
  tiles.unroll[kernel.vector_loop] = cells;
  tiles.unroll.back() = tiles.folded_steps = steps;
  tiles.tail_columns = columns;
  plan_epilogue(kernel, cpu, tiles);
  plan_blocks(kernel, false, tiles);
  plan_segments(kernel, cpu, tiles);
  tiles.segments[kernel.vector_loop] = {
      {kernel.extent(kernel.vector_loop) - columns, 1, cells, tiles.lanes, (columns - 1) % tiles.lanes + 1}};

  const auto terms = static_cast<double>(typical_steps(kernel));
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

}  // namespace

int totals_for(int columns, int folded_steps, int lanes) {
  return std::max(static_cast<int>(std::bit_ceil<unsigned>(columns)) * folded_steps / lanes, 1);
}

std::optional<VectorKernel> without_tail(VectorKernel kernel, int columns) {
  const int column = kernel.vector_loop;
  if (kernel.extent(column) == columns) return std::nullopt;
  kernel.loops[column] = Dim::index(kernel.name(column), kernel.extent(column) - columns);
  return kernel;
}

std::optional<Tiles> tiles_for_tail(const VectorKernel& kernel, const Cpu& cpu, const Tiles& plain) {
  const int lanes = cpu.vector_bytes / size_of(DType::F32);
  if (lanes < kFewestFoldedLanes || !can_fold(kernel) || repair_in(kernel)) return std::nullopt;
  const int row = loop_of_rows(kernel, kernel.dependences()[kernel.term().operands[1]]);
  if (row < 0) return std::nullopt;
  const int64_t width = kernel.extent(kernel.vector_loop).value();
  const auto in_last_vector = static_cast<int>((width - 1) % lanes + 1);
  std::optional<Tiles> best;
  double least = plain.cycles * (1 - kLeastFoldingGain);
  for (const int columns : {in_last_vector, in_last_vector + lanes}) {
    if (columns > width) break;
    const std::optional<VectorKernel> rest = without_tail(kernel, columns);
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

}  // namespace ingot::cpu
