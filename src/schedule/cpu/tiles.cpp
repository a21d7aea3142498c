#include "schedule/cpu/tiles.h"

#include "schedule/cpu/tile_search.h"
#include "schedule/long_sums.h"

namespace ingot::cpu {
namespace {

constexpr int kLongEpilogue = 12;
constexpr int64_t kNarrowestSkipping = 32;
constexpr int64_t kLongestSkipping = 4096;  // The list of nonzeros is on the stack.
// With fewer rows the loading cannot be hidden.
constexpr int64_t kFewestPrefetchingRows = 6;
constexpr int64_t kShortfallOfRows = 4;  // How much shorter than typical a run-time axis may well be.
constexpr int64_t kShortestDoubled = 16;
constexpr int kLongChain = 30;  // More than a tanh or an ELU.
constexpr int kLongestInterleaved = 200;
constexpr int kMostInlineMaths = 12;
constexpr int64_t kSmallestFetchedTable = 1 << 24;
constexpr int64_t kMostFetchedOfRow = 512;  // From there on the CPU sees where the loads are going.

// Scalar work, such as a lookup, is done once for a row of the tile; a loop would repeat it for each vector.
bool has_long_epilogue(const VectorKernel& kernel) {
  std::vector<bool> counted = kernel.in_epilogue();
  const int whole = cost_of(kernel, counted);
  if (!kernel.lanes_hold_results()) return whole >= kLongEpilogue;
  const std::vector<LoopSet> dependences = kernel.dependences();
  for (size_t i = 0; i < counted.size(); ++i)
    counted[i] = counted[i] && has(dependences[i], kernel.vector_loop);
  return cost_of(kernel, counted) >= kLongEpilogue || whole >= 4 * kLongEpilogue;
}

// As in copying, padding and pooling quantised tensors.
bool only_passes_bytes(const VectorKernel& kernel) {
  const auto is_dense = [&](const Dim& address) {
    return address.coefficient_of(kernel.name(kernel.vector_loop)) == Dim(1);
  };
  const auto is_simple = [&](const Expr& expr) {
    return is_integer(expr.dtype) && size_of(expr.dtype) == 1 &&
           (expr.kind == Expr::Kind::Load ? is_dense(expr.index)
                                          : expr.literal || expr.kind == Expr::Kind::Total ||
                                                expr.is(ScalarOp::Cast) || expr.is(ScalarOp::Xor));
  };
  return kernel.vector_loop < kernel.parallel && std::ranges::all_of(kernel.exprs, is_simple) &&
         std::ranges::all_of(kernel.stores, is_dense, &Kernel::Store::address);
}

int choose_lanes(const VectorKernel& kernel, const Cpu& cpu) {
  if (kernel.vector_loop < 0) return 1;
  const auto is_wide = [](const Expr& expr) { return size_of(expr.dtype) == 8; };
  const bool wide =
      kernel.reduction
          ? is_wide(kernel.term())
          : is_wide(kernel.exprs[kernel.stores[0].value]) ||
                std::ranges::any_of(kernel.exprs, [](const Expr& expr) { return expr.dtype == DType::F64; });
  const int lane_bytes = wide ? 8 : only_passes_bytes(kernel) ? 1 : 4;
  const int64_t longest =
      std::min<int64_t>(kernel.extent(kernel.vector_loop).most(), cpu.vector_bytes / lane_bytes);
  return static_cast<int>(std::bit_ceil<uint64_t>(longest));
}

// Unrolling costs compile time, so it is kept for what it does more for than to save the loop's own
// instructions.
void unroll_elementwise(const VectorKernel& kernel, const Cpu& cpu, Tiles& tiles) {
  // A tile would take the positions of a scatter out of their order.
  if (kernel.vector_loop < 0 || kernel.mode == Kernel::Mode::Update) return;
  for (const Expr& expr : kernel.exprs) {
    const int loop =
        expr.kind == Expr::Kind::Load ? transposing_loop(kernel, expr.index, kernel.vector_loop) : -1;
    if (loop < 0) continue;
    tiles.unroll[loop] = kTransposedColumns;
    return;
  }
  const Dim& extent = kernel.extent(kernel.vector_loop);
  const auto maths = static_cast<int>(std::ranges::count_if(kernel.exprs, &Expr::is_maths));
  const int cost = cost_of(kernel, std::vector<bool>(kernel.exprs.size(), true));
  if (maths == 0) {
    if (cost < kLongEpilogue && (extent.is_constant() || estimate(extent) >= kLongLoop))
      tiles.unroll[kernel.vector_loop] = 4;
  } else if (cost < kLongestInterleaved) {
    int wanted = std::max(tiles.interleaved / (maths > 2 ? 2 : 1), 1);
    // With few registers a wider tile spills, but that costs a long chain less than waiting on itself does.
    if (cpu.has_fma && cpu.registers < 32 && cost >= kLongChain) wanted = tiles.interleaved = 4;
    const int64_t vectors = ceil_div(estimate(extent), tiles.lanes).value();
    tiles.unroll[kernel.vector_loop] = static_cast<int>(std::min<int64_t>(wanted, vectors));
    if (kernel.vector_loop > 0)
      tiles.unroll[kernel.vector_loop - 1] = wanted / tiles.unroll[kernel.vector_loop];
  }
}

bool can_skip_zeros(const VectorKernel& kernel) {
  return kernel.sparse && kernel.loop_count() == 2 && kernel.parallel == 1 && kernel.vector_loop == 0 &&
         kernel.extent(0).least() >= kNarrowestSkipping && kernel.extent(1).most() <= kLongestSkipping &&
         kernel.lookups.empty() && !kernel.factor(0).index.mentions(kernel.name(0)) &&
         kernel.factor(0).index.coefficient_of(kernel.name(1)) == Dim(1);
}

int results_in(const VectorKernel& kernel, const Tiles& tiles) {
  int results = 1;
  for (int loop = 0; loop < kernel.parallel; ++loop) results *= tiles.unroll[loop];
  return results;
}

// How many steps of the sum one round of the innermost loop takes.
int steps_in_round(const VectorKernel& kernel, const Tiles& tiles, const Cpu& cpu) {
  const Dim& steps = kernel.extent(tiles.order.back());
  if (kernel.joins_words && cpu.pairs_bytes() && tiles.chains == 1) return 2;
  if (!kernel.is_contraction() || kernel.byte_dots || tiles.skips_zeros || !cpu.has_fma ||
      !steps.is_constant() || kernel.vector_loop >= kernel.parallel)
    return tiles.chains;
  if (steps.value() <= kMostTaps && tiles.chains == 1) return static_cast<int>(steps.value());
  return tiles.chains == 1 && results_in(kernel, tiles) <= 16 && steps.value() % 2 == 0 ? 2 : tiles.chains;
}

// A leftover tile has registers to spare, and too few totals to hide their latency. Where a round takes
// several steps anyway, a second chain costs only the addition that joins it.
int most_doubled(const VectorKernel& kernel, const Tiles& tiles) {
  if (kernel.joins_words || typical_steps(kernel) < kShortestDoubled || tiles.chains > 1 ||
      tiles.unroll[tiles.order.back()] == 1)
    return 0;
  return std::min(results_in(kernel, tiles) / 2, kMachine.busy_chains() - 1);
}

Prefetch plan_prefetch(const VectorKernel& kernel, const Tiles& tiles, bool is_turned) {
  if (!kernel.is_contraction() || !kernel.has_panels() || !kernel.lookups.empty() ||
      kernel.parallel == kernel.loop_count())
    return {};
  const Expr& weights = kernel.factor(1);
  const int64_t column = typical_steps(kernel) * tiles.unroll[kernel.vector_loop] * tiles.lanes;
  Prefetch prefetch{column / kernel.weights_in_element, Shape(kernel.loops.size())};
  Dim left = prefetch.distance;
  const Dim rows = rows_of_product(kernel);
  for (const int loop :
       part(tiles.order, std::ranges::find(tiles.order, kernel.vector_loop) - tiles.order.begin() + 1)) {
    if (loop < kernel.parallel && weights.index.mentions(kernel.name(loop))) return {};
    const Dim& extent = kernel.extent(loop);
    prefetch.shares[loop] =
        may_be_shorter_than(extent, kLongLoop) ? extent : std::max<int64_t>(estimate(extent), 1);
    left = ceil_div(left, prefetch.shares[loop]) * tiles.unroll[loop];
  }
  const bool pays = kernel.far_weights && estimate(rows) <= kMostPrefetchingRows;
  if (estimate(rows) < kFewestPrefetchingRows || pays == is_turned) return {};
  if (!left.is_constant()) prefetch.distance *= is_at_most(kFewestPrefetchingRows, rows);
  // Fewer rows must fetch more at each step.
  const int64_t most_in_round = estimate(left) * (left.is_constant() ? 1 : kShortfallOfRows);
  prefetch.lines =
      static_cast<int>(ceil_div(most_in_round * size_of(weights.dtype), kMachine.cache_line).value());
  return prefetch;
}

// Only for a kernel without a reduction. The steps of one are so short that the CPU itself looks far enough
// ahead.
std::vector<RowFetch> plan_row_fetches(const VectorKernel& kernel, const Tiles& tiles) {
  std::vector<RowFetch> fetches;
  const std::vector<LoopSet> dependences = kernel.dependences();
  for (int load = 0; load < std::ssize(kernel.exprs); ++load) {
    const Expr& expr = kernel.exprs[load];
    if (expr.kind != Expr::Kind::Load) continue;
    const auto is_used = [&](const Kernel::Lookup& lookup) { return expr.index.mentions(lookup.variable); };
    if (std::ranges::count_if(kernel.lookups, is_used) != 1) continue;
    const Kernel::Lookup& lookup = *std::ranges::find_if(kernel.lookups, is_used);
    const LoopSet loops = dependences[lookup.expr];
    const Dim row = expr.index.coefficient_of(lookup.variable).value_or(0) * size_of(expr.dtype);
    if (loops == 0 || has(loops, kernel.vector_loop) || !row.is_constant()) continue;
    const std::vector<Dim> variables = expr.index.variables();
    const Dim& rows = std::ranges::find(variables, lookup.variable, &Dim::text)->as_atom()->left;
    const int loop = *std::find_if(tiles.order.rbegin(), tiles.order.rend(), std::bind_front(has, loops));
    if (rows.least() * row.value() >= kSmallestFetchedTable &&
        kernel.extent(loop).most() > RowFetch::kStepsAhead)
      fetches.push_back({load, loop, std::min(row.value(), kMostFetchedOfRow)});
  }
  return fetches;
}

}  // namespace

void plan_epilogue(const VectorKernel& kernel, const Cpu& cpu, Tiles& tiles) {
  tiles.calls_maths = std::ranges::count_if(kernel.exprs, &Expr::is_maths) > kMostInlineMaths;
  tiles.interleaved = !cpu.has_fma ? 1 : cpu.registers >= 32 ? 4 : 2;
  if (kernel.reduction && has_long_epilogue(kernel)) tiles.most_finished_in_registers = 2 * tiles.interleaved;
}

Tiles choose_tiles(const VectorKernel& kernel, const Cpu& cpu, bool reproducible, const Variant& variant) {
  Tiles tiles{choose_lanes(kernel, cpu), axis_range(0, kernel.loop_count()),
              std::vector<int>(kernel.loops.size(), 1)};
  plan_epilogue(kernel, cpu, tiles);
  if (!kernel.reduction) {
    unroll_elementwise(kernel, cpu, tiles);
    tiles.row_fetches = plan_row_fetches(kernel, tiles);
    plan_segments(kernel, cpu, tiles);
    return tiles;
  }
  const bool any_order = !reproducible || !is_float(kernel.term().dtype);
  tiles.always_fuses = always_fuses(kernel, reproducible);
  tiles.skips_zeros = can_skip_zeros(kernel);
  const bool may_chain = any_order && !tiles.skips_zeros && kernel.mode == Kernel::Mode::Plain;
  search_register_tile(kernel, cpu, cpu.has_fma && (!reproducible || tiles.always_fuses), may_chain, variant,
                       tiles);
  if (kernel.vector_loop >= kernel.parallel) {
    std::erase(tiles.order, kernel.vector_loop);
    tiles.order.push_back(kernel.vector_loop);
  }
  if (kernel.parallel < kernel.loop_count())
    tiles.unroll[tiles.order.back()] = steps_in_round(kernel, tiles, cpu);
  if (may_chain) tiles.most_doubled = most_doubled(kernel, tiles);
  plan_blocks(kernel, reproducible, tiles);
  tiles.prefetch = plan_prefetch(kernel, tiles, variant.turns_prefetch);
  plan_segments(kernel, cpu, tiles);
  return tiles;
}

void plan_segments(const VectorKernel& kernel, const Cpu& cpu, Tiles& tiles) {
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    const Dim& extent = kernel.extent(loop);
    const int lanes = loop == kernel.vector_loop ? tiles.lanes : 1;
    tiles.segments.push_back(extent.is_constant()
                                 ? fixed_segments(extent.value(), tiles.unroll[loop], lanes)
                                 : open_segments(kernel, loop, extent, tiles.unroll[loop], lanes, cpu));
  }
}

}  // namespace ingot::cpu
