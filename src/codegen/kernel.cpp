// Every dense layer, convolution, reduction, gather and elementwise chain is emitted by this one loop nest.
// For a matrix product with a tile of 6 rows by 4 vectors it comes out as:
//
//     for each column of tiles, for each tile:
//       24 totals = 0
//       for k: load 4 vectors of weights; for each of 6 rows: broadcast one input, 4 multiply-adds
//       add the bias, apply the activation, store
#include "codegen/kernel.h"

#include "codegen/block_sums.h"
#include "codegen/byte_dots.h"
#include "codegen/elementwise.h"
#include "codegen/folded_tail.h"
#include "codegen/next_chunk.h"
#include "codegen/nonzeros.h"
#include "codegen/team.h"
#include "codegen/tile_evaluator.h"
#include "loops/repairs.h"

namespace ingot::codegen {
namespace {

using cpu::Segment;
using loops::Kernel;

class LoopNest {
 public:
  LoopNest(const cpu::Nest& nest, VectorBuilder& builder, DimEmitter& dims,
           const std::vector<Pointer>& buffers, Pointer status, Pointer queue)
      : kernel_(nest.kernel),
        builder_(builder),
        dims_(dims),
        buffers_(buffers),
        tiles_(nest.tiles),
        tile_(kernel_, dims, builder, buffers, status, tiles_.calls_maths),
        sums_(tiles_.blocks, builder, dims),
        stretch_(builder, dims, shared_rounds()),
        origin_(kernel_.loops.size()),
        queue_(queue) {}

  void emit() {
    if (tiles_.skips_zeros) {
      const loops::Expr& inputs = kernel_.factor(0);
      nonzeros_ = find_nonzeros(
          builder_, dims_.address(buffers_[inputs.buffer], DType::F32, inputs.index - kernel_.loops[1]),
          kernel_.extent(1).value());
    }
    emit_parallel(0);
  }

 private:
  bool reduces_lanes() const { return kernel_.vector_loop >= kernel_.parallel; }
  bool folds() const { return tiles_.folded_steps > 1; }
  int chains() const { return std::ssize(results_) <= tiles_.most_doubled ? 2 : tiles_.chains; }
  FoldedSums folded() { return {kernel_, tiles_, tile_, results_}; }

  Shape shared_rounds() const {
    Shape rounds;
    for (const int loop : part(tiles_.order, 0, tiles_.shared_loops))
      rounds.push_back(trips_of(tiles_.segments[loop]));
    return rounds;
  }

  Block block_for(const Segment& segment, const Dim& counter, int loop) {
    Block block{segment.start + counter * segment.count * segment.lanes,
                segment.count,
                segment.lanes,
                {segment.lanes}};
    if (!segment.last_lanes.is_constant()) {
      block.last = {.width = segment.lanes,
                    .mask = builder_.ramp(DType::I32, segment.lanes) <
                            convert(dims_.emit(segment.last_lanes), DType::I32)};
      return block;
    }
    // A short last vector is narrowed, unless it must meet the totals of whole ones.
    const auto count = static_cast<int>(segment.last_lanes.value());
    block.last = {loop < kernel_.parallel ? static_cast<int>(std::bit_ceil<unsigned>(count)) : segment.lanes,
                  count};
    return block;
  }

  Vecs for_each_tile(int loop, Vecs carried, const std::function<Vecs(const Vecs&)>& body) {
    const std::vector<Segment>& segments = tiles_.segments[loop];
    const bool ends_blocks = loop == tiles_.blocks.loop;
    Dim trips_before;
    for (const Segment& planned : segments) {
      Segment segment = planned;
      // Every address would repeat its formula. Only vectors need that, to tell where their panels end.
      if (segment.lanes == 1 && segment.start.terms().size() > 2)
        segment.start = dims_.bind_index(dims_.emit(segment.start), kernel_.extent(loop) + 1);
      const auto trip = [&](const Dim& counter, const Vecs& now) {
        Vecs next;
        tile_.block(loop) = block_for(segment, counter, loop);
        for (const cpu::RowFetch& fetch : tiles_.row_fetches) {
          if (fetch.loop == loop) prefetch_rows(fetch);
        }
        tile_.scope([&] { next = body(now); });
        return next;
      };
      if (loop < kernel_.parallel) {
        stretch_.loop(trips_before, segment.trips, [&](const Dim& counter) { trip(counter, {}); });
      } else {
        carried = ends_blocks && &planned == segments.data() ? sums_.loop(segment.trips, carried, trip)
                                                             : dims_.loop(segment.trips, carried, trip);
      }
      trips_before += segment.trips;
    }
    if (ends_blocks && !segments.empty() && trips_before != segments[0].trips)
      sums_.count_leftovers(trips_before - segments[0].trips);
    return carried;
  }

  Vecs for_each_nonzero(int loop, const Vecs& carried, const std::function<Vecs(const Vecs&)>& body) {
    const Dim count = dims_.bind_index(nonzeros_.count, kernel_.extent(loop) + 1);
    const auto trip = [&](const Dim& counter, const Vecs& now) {
      const Vec position = builder_.load(dims_.address(nonzeros_.positions, DType::I32, counter), DType::U32);
      Vecs next;
      tile_.block(loop) = {dims_.bind_index(convert(position, DType::I64), kernel_.extent(loop))};
      tile_.scope([&] { next = body(now); });
      return next;
    };
    return loop == tiles_.blocks.loop ? sums_.loop(count, carried, trip) : dims_.loop(count, carried, trip);
  }

  // While the rows pass over one column of weights, the next arrives a little at each step.
  void prefetch_weights() {
    const loops::Expr& weights = kernel_.factor(1);
    std::map<std::string, Dim> column;
    Dim progress;
    Dim left = tiles_.prefetch.distance;
    for (const int loop : tiles_.order) {
      const Block& block = tile_.block(loop);
      column[kernel_.name(loop)] = loop < kernel_.parallel ? block.origin : 0;
      if (tiles_.prefetch.shares[loop] == 0) continue;
      const Dim step = ceil_div(left, tiles_.prefetch.shares[loop]);
      progress += block.origin * step;
      left = step * block.count;
    }
    const Dim next = weights.index.substitute(column) + tiles_.prefetch.distance + progress;
    for (int line = 0; line < tiles_.prefetch.lines; ++line)
      builder_.prefetch(dims_.address(buffers_[weights.buffer], weights.dtype,
                                      next + line * kMachine.cache_line / size_of(weights.dtype)));
  }

  // An evaluator of its own works out the index, for a position that the tile does not have.
  void prefetch_rows(const cpu::RowFetch& fetch) {
    const loops::LoopSet loops = kernel_.lookup_loops(kernel_.exprs[fetch.load].index, kernel_.dependences());
    for (const Cell& cell : tile_.cells(loops, origin_)) {
      TileEvaluator ahead(kernel_, dims_, builder_, buffers_, {});
      for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
        const Dim now = tile_.block(loop).origin + cell[loop];
        ahead.block(loop).origin = loop == fetch.loop
                                       ? min(now + cpu::RowFetch::kStepsAhead, kernel_.extent(loop) - 1)
                                   : loops::has(loops, loop) ? now
                                                             : 0;
      }
      const Pointer row = ahead.address(fetch.load, origin_);
      for (int64_t offset = 0; offset < fetch.bytes; offset += kMachine.cache_line)
        builder_.prefetch(builder_.advance(row, DType::U8, offset));
    }
  }

  void emit_parallel(int depth) {
    if (depth < kernel_.parallel) {
      for_each_tile(tiles_.order[depth], {}, [&](const Vecs&) { return emit_parallel(depth + 1), Vecs{}; });
      return;
    }
    results_ = tile_.cells(kernel_.parallel_loops(), origin_);
    if (!kernel_.reduction) return finish_cells(results_, {});
    // Only in the first shape of tile, which is the largest and the most frequent.
    if (queue_.ir) fetch_piece(builder_, std::exchange(queue_, {}));
    const loops::Expr* repair = loops::repair_in(kernel_);
    repair ? reduce_if_needed(*repair) : reduce_and_finish();
  }

  void reduce_if_needed(const loops::Expr& repair) {
    std::map<int, Vec> sound;  // By width.
    for (const Cell& cell : results_) {
      const Vec test = tile_.value(repair.operands[0], cell);
      Vec& all = sound[test.lanes];
      all = all ? all & test : test;
    }
    Vec needed = builder_.integer(0, DType::Bool);
    for (const auto& [width, all] : sound) needed = needed | any(~all);
    llvm::BasicBlock* before = builder_.mark();
    const auto apart = [&](const std::function<void()>& body) {
      dims_.scope(before, [&] { tile_.scope(body); });
      return Vecs{};
    };
    // With the other side as its total, the select costs nothing.
    const auto finish_without = [&] {
      Vecs kept;
      for (const Cell& cell : results_)
        kept.push_back(broadcast(tile_.value(repair.operands[1], cell),
                                 reduces_lanes() ? 1 : tile_.lanes_at(cell).width));
      finish_cells(results_, kept);
    };
    builder_.branch(
        needed, [&] { return apart([&] { reduce_and_finish(); }); }, [&] { return apart(finish_without); });
  }

  void reduce_and_finish() {
    compute_invariants(kernel_.parallel);
    const bool in_blocks = tiles_.blocks.loop >= 0;
    Vecs totals = initial_totals();
    if (in_blocks) sums_.start(totals);
    totals = emit_reduction(kernel_.parallel, totals);
    if (in_blocks) totals = sums_.finish(totals);
    if (kernel_.mode == Kernel::Mode::Running) return;
    if (std::ssize(results_) > tiles_.most_finished_in_registers)
      return finish_in_loops(joined_totals(totals));
    finish_cells(results_, joined_totals(totals));
  }

  // Of the loops from `depth` on.
  void compute_invariants(int depth) {
    loops::LoopSet inner = 0;
    for (const int loop : part(tiles_.order, depth)) inner |= loops::LoopSet{1} << loop;
    const std::vector<bool> inside = kernel_.inside_reduction();
    for (int expr = 0; expr < std::ssize(inside); ++expr) {
      if (!inside[expr] || (tile_.dependence(expr) & inner) != 0) continue;
      for (const Cell& cell : results_) tile_.value(expr, cell);
    }
  }

  Vec identity() const {
    const ScalarOp op = kernel_.reduction->op;
    return builder_.element(identity_of(op, kernel_.term().dtype));
  }

  Vec combine(const Vec& a, const Vec& b) const {
    return emit_elementwise(kernel_.reduction->op, {a, b}, a.dtype);
  }

  // For each chain, one total for each result.
  Vecs initial_totals() {
    const int start = kernel_.reduction->start;
    if (folds()) return Vecs(folded().total_count(), broadcast(identity(), tiles_.lanes));
    Vecs totals;
    for (int chain = 0; chain < chains(); ++chain) {
      for (const Cell& cell : results_) {
        totals.push_back(broadcast(chain == 0 && start >= 0 ? tile_.value(start, cell) : identity(),
                                   reduces_lanes() ? tiles_.lanes : tile_.lanes_at(cell).width));
      }
    }
    return totals;
  }

  Vecs emit_reduction(int depth, const Vecs& totals) {
    if (depth < kernel_.loop_count()) {
      if (kernel_.decodes) compute_invariants(depth);
      const auto inner = [&](const Vecs& now) { return emit_reduction(depth + 1, now); };
      return tiles_.skips_zeros ? for_each_nonzero(depth, totals, inner)
                                : for_each_tile(tiles_.order[depth], totals, inner);
    }
    if (folds()) return folded().add_steps(totals);
    if (tiles_.prefetch.lines > 0) prefetch_weights();
    if (!kernel_.byte_dots) return emit_step(totals, nullptr);
    const auto round = [&](ByteDot dot) { return dot ? emit_step(totals, dot) : emit_two_words(totals); };
    const bool joins = kernel_.joins_words && tile_.block(tiles_.order.back()).count == 2 && chains() == 1;
    return with_fastest_byte_dot(kernel_, tile_, dims_, builder_, joins, round);
  }

  Vecs factors_at(const Cell& cell, const Vec& total) {
    Vecs factors;
    for (const int operand : part(kernel_.term().operands, 0, 2))
      factors.push_back(convert(tile_.wide_value(operand, cell, total.lanes), total.dtype));
    return factors;
  }

  Vecs emit_two_words(Vecs totals) {
    for (size_t i = 0; i < results_.size(); ++i) {
      Cell second = results_[i];
      second.back() = 1;
      const Vecs first = factors_at(results_[i], totals[i]);
      totals[i] = dot_two_words(totals[i], first, factors_at(second, totals[i]));
    }
    return totals;
  }

  Vecs emit_step(Vecs totals, ByteDot dot) {
    const int innermost = kernel_.parallel < kernel_.loop_count() ? tiles_.order.back() : -1;
    for (int step = 0; step < (innermost < 0 ? 1 : tile_.block(innermost).count); ++step) {
      for (size_t i = 0; i < results_.size(); ++i) {
        Cell cell = results_[i];
        if (innermost >= 0) cell[innermost] = step;
        Vec& total = totals[step % chains() * results_.size() + i];
        total = accumulate(total, cell, dot);
        if (kernel_.mode == Kernel::Mode::Running) finish_cells({cell}, {total});
      }
    }
    return totals;
  }

  Vec accumulate(const Vec& total, const Cell& cell, ByteDot dot) {
    const int term = kernel_.reduction->term;
    Vec next;
    if (kernel_.is_contraction()) {
      const Vecs factors = factors_at(cell, total);
      next = dot ? dot(total, factors[0], factors[1])
                 : (tiles_.always_fuses ? fused_mul_add : mul_add)(factors[0], factors[1], total);
    } else {
      next = combine(total, tile_.value(term, cell));
    }
    const Lanes& lanes = tile_.lanes_at(cell);
    if (!reduces_lanes() || (lanes.all() && lanes.width == total.lanes)) return next;
    return select(builder_.mask_of({total.lanes, lanes.count, lanes.mask}), next, total);
  }

  // Joins the chains, and the lanes if they lie along the reduction.
  Vecs joined_totals(Vecs totals) {
    if (folds()) return folded().unfold(totals);
    while (totals.size() > results_.size()) {
      const size_t half = totals.size() / 2;
      for (size_t i = 0; i < half; ++i) totals[i] = combine(totals[i], totals[half + i]);
      totals.resize(half);
    }
    for (Vec& total : totals) {
      // A product that underflows can leave -0, and whether a later zero clears it depends on the skipping.
      if (tiles_.always_fuses) total = total + 0.0;
      while (reduces_lanes() && total.lanes > 1) {
        const Vec low = permute(total, total, axis_range(0, total.lanes / 2));
        total = combine(low, permute(total, total, axis_range(total.lanes / 2, total.lanes)));
      }
    }
    return totals;
  }

  void finish_cells(const std::vector<Cell>& cells, const Vecs& totals) {
    for (size_t i = 0; i < totals.size(); ++i) tile_.set_total(cells[i], totals[i]);
    if (kernel_.mode == Kernel::Mode::Plain) tile_.interleave_maths(cells, tiles_.interleaved);
    for (const Cell& cell : cells) tile_.store(cell);
  }

  // The totals wait on the stack, so that a long epilogue is emitted once and not for each cell of the tile.
  void finish_in_loops(const Vecs& totals) {
    const DType dtype = totals[0].dtype;
    if (!spill_.ir) spill_ = builder_.stack_bytes(spill_pitch(-1) * size_of(dtype));
    for (size_t i = 0; i < results_.size(); ++i) {
      int64_t offset = 0;
      for (int loop = 0; loop < kernel_.parallel; ++loop) offset += results_[i][loop] * spill_pitch(loop);
      builder_.store(builder_.advance(spill_, dtype, offset), totals[i], {totals[i].lanes});
    }
    // With the vector loop outermost, what is loaded for each column serves all its rows.
    Axes loops = axis_range(0, kernel_.parallel);
    std::ranges::sort(loops, {}, [&](int loop) { return std::pair(loop != kernel_.vector_loop, loop); });
    if (!kernel_.lanes_hold_results()) return finish_spilled(loops, 0, dtype);
    // Two narrow vectors side by side hide each other's latency, and pack into bytes together.
    const Block apart = tile_.block(kernel_.vector_loop);
    const int width = 2 * apart.stride;
    if (width <= kMachine.lanes && apart.count % 2 == 0 && apart.last.all() &&
        apart.last.width == apart.stride) {
      tile_.block(kernel_.vector_loop) = {apart.origin, apart.count / 2, width, {width}, {width}};
      tile_.forget(kernel_.vector_loop);
    }
    finish_spilled(loops, 0, dtype);
    tile_.block(kernel_.vector_loop) = apart;
  }

  // The vector loop is innermost.
  int64_t spill_pitch(int loop) {
    if (loop >= 0 && loop == kernel_.vector_loop) return tile_.block(loop).stride;
    int64_t pitch = tiles_.lanes;
    for (int inner = 0; inner < kernel_.parallel; ++inner)
      pitch *= inner > loop || inner == kernel_.vector_loop ? tiles_.unroll[inner] : 1;
    return pitch;
  }

  void finish_spilled(const Axes& loops, const Dim& offset, DType dtype) {
    if (loops.empty()) {
      const int width = reduces_lanes() ? 1 : tile_.lanes_at(origin_).width;
      return finish_cells({origin_}, {builder_.load(dims_.address(spill_, dtype, offset), dtype, {width})});
    }
    const int loop = loops[0];
    const Block block = tile_.block(loop);
    loops::LoopSet open = 0;
    for (const int inner : loops) open |= loops::LoopSet{1} << inner;
    tile_.load_ahead_of(open);
    const auto finish_at = [&](const Dim& position, const Lanes& lanes) {
      tile_.block(loop) = {block.origin + position * block.stride, 1, block.stride, lanes, lanes};
      tile_.scope([&] {
        tile_.forget(loop);
        finish_spilled(part(loops, 1), offset + position * spill_pitch(loop), dtype);
      });
    };
    const bool last_differs = !block.last.all() || block.last.width != block.whole.width;
    dims_.loop(block.count - last_differs, [&](const Dim& position) { finish_at(position, block.whole); });
    if (last_differs) finish_at(block.count - 1, block.last);
    tile_.block(loop) = block;
  }

  const cpu::VectorKernel& kernel_;
  VectorBuilder& builder_;
  DimEmitter& dims_;
  const std::vector<Pointer>& buffers_;
  const cpu::Tiles& tiles_;
  TileEvaluator tile_;
  BlockSums sums_;
  Stretch stretch_;
  Cell origin_;
  Pointer queue_;
  std::vector<Cell> results_;  // The cells of the current tile.
  Pointer spill_;
  Nonzeros nonzeros_;
};

}  // namespace

void emit_nest(const cpu::Nest& nest, VectorBuilder& builder, DimEmitter& dims,
               const std::vector<Pointer>& buffers, Pointer status, Pointer queue) {
  LoopNest(nest, builder, dims, buffers, status, queue).emit();
}

}  // namespace ingot::codegen
