#include "schedule/cpu/tile_search.h"

#include <array>
#include <cmath>

#include "loops/repairs.h"

namespace ingot::cpu {
namespace {

constexpr int kLongestTileSide = 16;
constexpr int kMostEmulatedTotals = 4;  // Without an FMA instruction, so many keep a core busy.
constexpr int64_t kShortReduction = 32;
constexpr int64_t kMostNearSteps = 256;  // Whose weights for one tile stay in the first-level cache.
constexpr int64_t kMostBytesBesideRows = 8192;
constexpr int64_t kManyRows = 256;
constexpr int64_t kManyColumns = 32;
constexpr double kShortAxisVectors = 6;

// Searches the shapes of a two-sided register tile for the one whose inner loop takes the fewest cycles.
class TileSearch {
 public:
  TileSearch(const VectorKernel& kernel, const Cpu& cpu, const Tiles& tiles, bool fuses, bool may_chain)
      : kernel_(kernel), cpu_(cpu), lanes_(tiles.lanes), fuses_(fuses), may_chain_(may_chain) {
    const std::vector<LoopSet> dependences = kernel.dependences();
    const std::vector<bool> inside = kernel.inside_reduction();
    for (size_t i = 0; i < inside.size(); ++i) {
      if (inside[i] && kernel.exprs[i].kind == Expr::Kind::Load) loads_.push_back(dependences[i]);
    }
    if (kernel.joins_words) loads_.resize(2);
    if (kernel.decodes) note_decoder(dependences, inside);
    arithmetic_ = kernel.is_contraction() ? (fuses ? 1 : 2)
                                          : 1 + cost_of(kernel, inside) - static_cast<int>(loads_.size());
    if (kernel.is_contraction()) find_sliding_loop();
    if (kernel.byte_dots)
      arithmetic_ = widens_bytes() ? 4 : cpu.has_byte_dot && cpu.architecture == "x86_64" ? 1 : 2;
    int64_t terms = 1;
    for (int loop = kernel.parallel; loop < kernel.loop_count(); ++loop) terms *= vectors_in(loop);
    // The processor overlaps short reductions on its own.
    most_totals_ = kernel.is_contraction()           ? cpu.registers
                   : terms <= kMachine.busy_chains() ? 1
                                                     : std::clamp(32 / arithmetic_, 1, 4);
    // A sum that seldom runs is not worth much code.
    if (repair_in(kernel)) most_totals_ = kMachine.busy_chains();
    if (tiles.always_fuses && !fuses) most_totals_ = kMostEmulatedTotals;
    // Each total along a reduction ends in a horizontal sum, which is a lot of code.
    if (kernel.vector_loop >= kernel.parallel && terms <= kShortReduction)
      most_totals_ = std::min(most_totals_, kMachine.busy_chains());
  }

  void run(const Variant& variant, Tiles& tiles) const {
    std::multimap<double, std::pair<Side, Side>> shapes;  // By cost. Among equals, the first stays first.
    for (const Side& column :
         sides(kernel_.lanes_hold_results() ? std::optional(kernel_.vector_loop) : std::nullopt)) {
      for (const Side& row : sides(std::nullopt)) {
        if ((row.loop >= 0 && row.loop == column.loop) || !fits(row, column)) continue;
        shapes.emplace(cycles_per_result(row, column) * doubt(row) * doubt(column) * split_panels(column),
                       std::pair(row, column));
      }
    }
    if (shapes.empty()) shapes.emplace(HUGE_VAL, std::pair<Side, Side>());
    const auto& [least, shape] =
        *std::next(shapes.begin(), std::min<int64_t>(variant.tile_rank, std::ssize(shapes) - 1));
    const auto& [best_row, best_column] = shape;
    for (const Side& side : {best_row, best_column}) {
      if (side.loop >= 0) tiles.unroll[side.loop] = side.count;
    }
    tiles.chains = chains_for(best_row.count * best_column.count);
    tiles.cycles = least * static_cast<double>(vectors_in(kernel_.vector_loop));
    if (kernel_.is_contraction())
      order_for_reuse(tiles.order, best_row.loop, best_column.loop, variant.turns_order);
  }

 private:
  struct Side {
    int loop = -1;
    int count = 1;
  };

  // What does not change in the innermost loop is kept in a register, if there is room.
  void note_decoder(const std::vector<LoopSet>& dependences, const std::vector<bool>& inside) {
    constexpr int kSoftwareHalf = 10;
    loads_ = {dependences[kernel_.factor_load(0)], dependences[kernel_.term().operands[1]]};
    for (int i = 0; i < kernel_.reduction->term; ++i) {
      const Expr& expr = kernel_.exprs[i];
      if (!inside[i]) continue;
      if (!has(dependences[i], kernel_.loop_count() - 1)) {
        held_for_decoder_ += expr.kind == Expr::Kind::Load;
      } else if (expr.kind == Expr::Kind::Apply) {
        const DType from = kernel_.exprs[expr.operands[0]].dtype;
        const bool is_free =
            expr.op == ScalarOp::Bitcast || (expr.op == ScalarOp::Cast && from == expr.dtype);
        const bool takes_two = expr.op == ScalarOp::Cast && expr.dtype == DType::F32 && from != DType::F16;
        const bool has_half = from == DType::F16 || expr.dtype == DType::F16;
        decoding_ += is_free ? 0 : has_half && !cpu_.converts_halves ? kSoftwareHalf : takes_two ? 2 : 1;
      }
    }
    weight_bytes_ = size_of(kernel_.factor(1).dtype);
  }

  // In a depthwise convolution, neighbouring rows of a tile load the same vectors for different taps.
  void find_sliding_loop() {
    const int tap = kernel_.loop_count() - 1;
    const Dim& address = kernel_.factor(0).index;
    if (tap < kernel_.parallel || !has(loads_[0], kernel_.vector_loop) ||
        kernel_.extent(tap).most() > kMostTaps || !cpu_.has_fma)
      return;
    for (int loop = 0; loop < kernel_.parallel; ++loop) {
      if (loop != kernel_.vector_loop &&
          address.coefficient_of(kernel_.name(loop)) == address.coefficient_of(kernel_.name(tap)))
        sliding_loop_ = loop;
    }
  }
  bool slides(const Side& row) const { return row.loop >= 0 && row.loop == sliding_loop_; }

  bool widens_bytes() const { return kernel_.byte_dots && !cpu_.has_byte_dot && !pairs_bytes(); }
  bool pairs_bytes() const { return kernel_.small_bytes && cpu_.pairs_bytes(); }
  // Whether each step branches on its activations.
  bool tests_bytes() const {
    return widens_bytes() && cpu_.pairs_bytes() && kernel_.term().operands.size() > 2;
  }
  int lanes_of(int loop) const { return loop == kernel_.vector_loop ? lanes_ : 1; }
  int64_t vectors_in(int loop) const {
    return loop < 0 ? 1
                    : std::max<int64_t>(ceil_div(estimate(kernel_.extent(loop)), lanes_of(loop)).value(), 1);
  }

  // Inner loops first, so that they win ties.
  std::vector<Side> sides(std::optional<int> only) const {
    std::vector<Side> found(only ? 0 : 1);
    for (int loop = kernel_.parallel - 1; loop >= 0; --loop) {
      for (int count = only ? 1 : 2;
           loop == only.value_or(loop) && count <= std::min<int64_t>(vectors_in(loop), kLongestTileSide);
           ++count) {
        found.push_back({loop, count});
      }
    }
    return found;
  }

  // A loop as long as a run-time axis may turn out too short to fill a tile.
  double doubt(const Side& side) const {
    return side.count > 1 && may_be_shorter_than(kernel_.extent(side.loop), side.count) ? 1.15 : 1;
  }

  // Weights that come from afar are fetched a whole panel at a time.
  double split_panels(const Side& column) const {
    return (kernel_.far_weights || typical_steps(kernel_) > kMostNearSteps) && lines_for_bytes(column) > 1
               ? 1.04
               : 1;
  }

  static int copies(LoopSet load, const Side& row, const Side& column) {
    return (has(load, row.loop) ? row.count : 1) * (has(load, column.loop) ? column.count : 1);
  }

  // The columns' operands stay in registers while the rows' stream past.
  int registers_for(const Side& row, const Side& column) const {
    const int totals = row.count * column.count;
    const int held = row.count > 1 && column.count > 1 ? column.count : 1;
    const int operands = widens_bytes()
                             ? 2 * held + 4 + (tests_bytes() && typical_steps(kernel_) >= kShortReduction)
                         : pairs_bytes() ? (kernel_.joins_words ? 2 * held + 4 : held + 3)
                                         : held + (fuses_ ? 1 : 2) + (slides(row) ? totals : 0);
    return totals + operands;
  }
  bool fits(const Side& row, const Side& column) const {
    return row.count * column.count <= most_totals_ &&
           registers_for(row, column) <= std::min(cpu_.registers, 32);
  }

  int chains_for(int totals) const {
    if (!may_chain_ || kernel_.parallel == kernel_.loop_count()) return 1;
    const int64_t steps =
        vectors_in(kernel_.vector_loop >= kernel_.parallel ? kernel_.vector_loop : kernel_.loop_count() - 1);
    const int64_t wanted =
        std::min<int64_t>(std::min(kMachine.busy_chains(), most_totals_) / totals, steps / 4);
    return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(wanted, 1)));
  }

  // A tile that ends within a cache line fetches the rest of it for nothing.
  double lines_for_bytes(const Side& column) const {
    const int64_t width = int64_t{column.count} * lanes_;
    if (column.loop < 0 || column.count >= vectors_in(column.loop) || kernel_.decodes) return 1;
    return static_cast<double>(ceil_div(width, kMachine.lanes).value() * kMachine.lanes) /
           static_cast<double>(width);
  }

  double cycles_per_step(const Side& row, const Side& column, int chains) const {
    double loads = 0;
    double streamed = 0;
    for (const LoopSet& load : loads_) {
      double count = copies(load, row, column);
      if (slides(row) && has(load, row.loop)) {
        const auto taps = static_cast<double>(vectors_in(kernel_.loop_count() - 1));
        count *= (row.count + taps - 1) / (row.count * taps);
      }
      loads += count;
      if (has(load, kernel_.vector_loop))
        streamed += count * lanes_ * (&load == &loads_.back() ? weight_bytes_ : 4) * lines_for_bytes(column);
    }
    const int decoded = kernel_.decodes ? copies(loads_[1], row, column) : 0;
    if (registers_for(row, column) + decoded * held_for_decoder_ > cpu_.registers)
      loads += decoded * held_for_decoder_;
    const double arithmetic =
        row.count * column.count * arithmetic_ + decoded * decoding_ + (widens_bytes() ? 2.5 * loads : 0);
    return cycles_of_step(cpu_, {arithmetic, loads, streamed, chains});
  }

  using Cover = std::map<int, double>;  // How many tiles of each size.

  void add_cover(const Side& side, int64_t vectors, double weight, Cover& cover) const {
    const int lanes = lanes_of(side.loop);
    for (const Segment& segment :
         kernel_.extent(side.loop).is_constant()
             ? fixed_segments(vectors, side.count, 1)
             : open_segments(kernel_, side.loop, vectors * lanes, side.count, lanes, cpu_)) {
      if (segment.trips != 0) cover[segment.count] += weight * static_cast<double>(segment.trips.value());
    }
  }

  Cover find_cover(const Side& side) const {
    if (side.loop < 0) return {{1, 1}};
    const int64_t typical = vectors_in(side.loop);
    const auto length = static_cast<double>(typical);
    Cover cover;
    if (balances_last_tiles(kernel_, side.loop)) {
      // The mean for lengths from a quarter of the typical one to about all of it.
      constexpr int kLengths = 12;
      for (int i = 0; i < kLengths; ++i) {
        const int64_t tried = typical / 4 + i * (typical / 96 * 6 + (typical >= 32 ? 5 : 1)) + 1;
        add_cover(side, tried, length / static_cast<double>(tried) / kLengths, cover);
      }
    } else if (side.count > 1 && may_be_shorter_than(kernel_.extent(side.loop), kLongLoop)) {
      // What a run-time axis leaves over is half a tile on average, which matters where the axis is short.
      cover[1] = length * side.count / 2 / (side.count + kShortAxisVectors);
      cover[side.count] = (length - cover[1]) / side.count;
    } else {
      add_cover(side, typical, 1, cover);
    }
    return cover;
  }

  const Cover& cover(const Side& side) const {
    const auto [known, added] = covers_.try_emplace({side.loop, side.count});
    if (added) known->second = find_cover(side);
    return known->second;
  }

  double cycles_per_result(const Side& row, const Side& column) const {
    const int chains = chains_for(row.count * column.count);
    double cycles = 0;
    double code = 0;
    for (const auto& [rows, row_tiles] : cover(row)) {
      for (const auto& [columns, column_tiles] : cover(column)) {
        cycles +=
            row_tiles * column_tiles * cycles_per_step({row.loop, rows}, {column.loop, columns}, chains);
        code += rows * columns;
      }
    }
    // Among equals, less code.
    return cycles / static_cast<double>(vectors_in(row.loop) * vectors_in(column.loop)) * (1 + 0.0005 * code);
  }

  // One column of tiles after another, so that its weights stay in cache while the rows pass.
  void order_for_reuse(std::vector<int>& order, int row, int column, bool is_turned) const {
    const auto shared =
        std::ranges::find_if(loads_, [&](LoopSet load) { return has(load, column) && !has(load, row); });
    if (row < 0 || shared == loads_.end() ||
        std::ranges::all_of(loads_, [&](LoopSet load) { return has(load, column); }))
      return;
    int64_t bytes = weight_bytes_;
    int64_t rows = 1;
    for (int loop = 0; loop < kernel_.loop_count(); ++loop)
      (has(*shared, loop) ? bytes : rows) *= estimate(kernel_.extent(loop));
    const bool passes_once =
        bytes > kMachine.resident_bytes() || (kernel_.far_weights && rows <= kMostPrefetchingRows);
    // Weights that stay in the first-level cache whole can wait while many rows are taken once each.
    const bool has_few_weights = bytes <= kMostBytesBesideRows && vectors_in(row) >= kManyRows;
    // The branches of one tile of rows are learnt if they repeat for many columns.
    const bool repeats_branches = tests_bytes() && !passes_once && vectors_in(column) >= kManyColumns;
    const bool rows_lead = (has_few_weights || repeats_branches) != is_turned;
    const auto rank = [&](int loop) {
      if (loop >= kernel_.parallel) return 4;
      if (loop == column) return rows_lead ? 3 : passes_once ? 1 : 2;
      return loop == row ? (rows_lead ? 2 : 3) : has(*shared, loop) || !passes_once ? 0 : 2;
    };
    std::ranges::sort(order, {}, [&](int loop) { return std::pair(rank(loop), loop); });
  }

  const VectorKernel& kernel_;
  const Cpu& cpu_;
  int lanes_;
  bool fuses_;
  bool may_chain_;
  std::vector<LoopSet> loads_;
  int arithmetic_;
  int most_totals_;
  int sliding_loop_ = -1;
  int weight_bytes_ = 4;
  int decoding_ = 0;  // Instructions for each vector of weights.
  int held_for_decoder_ = 0;
  mutable std::map<std::pair<int, int>, Cover> covers_;
};

}  // namespace

int cost_of(const VectorKernel& kernel, const std::vector<bool>& included) {
  int cost = 0;
  for (size_t i = 0; i < included.size(); ++i) {
    const Expr& expr = kernel.exprs[i];
    if (!included[i]) continue;
    if (expr.kind == Expr::Kind::Apply) cost += info_of(expr.op).cost;
    if (expr.kind != Expr::Kind::Load) continue;
    const std::optional<Dim> stride =
        kernel.vector_loop < 0 ? Dim(0) : expr.index.coefficient_of(kernel.name(kernel.vector_loop));
    cost += stride == Dim(0) || stride == Dim(1) ? 1 : 16;
  }
  return cost;
}

double cycles_of_step(const Cpu& cpu, const StepWork& work) {
  const double loop_overhead = 3.0 / work.chains;
  const double issue = (work.arithmetic + work.loads + loop_overhead) / kMachine.instructions_per_cycle;
  const double loads_per_cycle =
      cpu.vector_bytes < 64 ? kMachine.loads_per_cycle : kMachine.wide_loads_per_cycle;
  // Limits overlap imperfectly, so each also counts a little where it is not the tightest.
  const std::array limits{work.arithmetic / kMachine.arithmetic_per_cycle, work.loads / loads_per_cycle,
                          issue, kMachine.cycles.latency / work.chains,
                          work.streamed_bytes / kMachine.second_level_bytes_per_cycle};
  return std::ranges::max(limits) + 0.05 * (limits[1] + limits[2] + limits[4]);
}

void search_register_tile(const VectorKernel& kernel, const Cpu& cpu, bool fuses, bool may_chain,
                          const Variant& variant, Tiles& tiles) {
  TileSearch(kernel, cpu, tiles, fuses, may_chain).run(variant, tiles);
}

}  // namespace ingot::cpu
