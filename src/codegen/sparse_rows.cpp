//     for each group of up to 64 rows:
//       note which inputs are not zero, in a word for each row and slab
//       for each column of 8 to 12 vectors:
//         for each slab, for each row: load its totals; for each bit: broadcast, multiply and add; store them
//         for each row: apply the activation, store
#include "codegen/sparse_rows.h"

#include "codegen/nonzeros.h"
#include "codegen/team.h"
#include "codegen/tile_evaluator.h"

namespace ingot::codegen {
namespace {

constexpr int64_t kSlabSteps = cpu::SparseRows::kSlabSteps;
constexpr int64_t kMostRows = cpu::SparseRows::kMostRows;

class SparseEmitter {
 public:
  SparseEmitter(const cpu::SparseRows& nest, VectorBuilder& builder, DimEmitter& dims,
                const std::vector<Pointer>& buffers)
      : kernel_(nest.kernel),
        nest_(nest),
        builder_(builder),
        dims_(dims),
        buffers_(buffers),
        tile_(kernel_, dims, builder, buffers, {}),
        channel_(kernel_.loop_count() - 1),
        channels_(kernel_.extent(channel_).value()),
        slabs_in_tap_((channels_ + kSlabSteps - 1) / kSlabSteps),
        taps_(cpu::typical_steps(kernel_) / channels_),
        pitch_(int64_t{nest.columns[0].count} * nest.columns[0].lanes) {
    for (const int loop : nest.row_loops) rows_ *= kernel_.extent(loop);
  }

  // It looks at more of a larger product.
  Vec has_many_zeros() {
    constexpr int64_t kMostSamples = 16;
    constexpr int64_t kSlabsForSample = 32;
    const int64_t width = std::min(channels_, kSlabSteps);
    const Vec rows = dims_.emit(rows_);
    const int64_t slabs =
        taps_ * slabs_in_tap_ * ceil_div(kernel_.extent(kernel_.vector_loop), pitch_).value();
    const Vec samples = lesser((rows * slabs + (kSlabsForSample - 1)) / kSlabsForSample, kMostSamples);
    const Vec found = dims_.loop(
        dims_.bind_index(greater(samples, 0), kMostSamples + 1), {builder_.integer(0)},
        [&](const Dim& sample, const Vecs& so_far) {
          const Dim row = dims_.bind_index((dims_.emit(sample) * 2 + 1) * rows / (samples * 2), rows_);
          const Dim step = step_of(floor_mod(sample, taps_), floor_mod(sample, channels_ / width));
          return Vecs{so_far[0] + pop_count(nonzero_bits(builder_, inputs_at(start_of(row) + step), width))};
        })[0];
    return found < samples * std::lround(static_cast<double>(width) * cpu::SparseRows::kMostDensity);
  }

  void emit() {
    starts_ = builder_.stack_bytes(8 * kMostRows);
    words_ = builder_.stack_bytes(8 * kMostRows * taps_ * slabs_in_tap_);
    totals_ = builder_.stack_bytes(size_of(DType::F32) * kMostRows * pitch_);
    if (nest_.slabs_in_block > 0) earlier_ = builder_.stack_bytes(size_of(DType::F32) * kMostRows * pitch_);
    const Dim groups = ceil_div(rows_, kMostRows);
    Stretch stretch(builder_, dims_, nest_.is_shared ? Shape{groups, trips_of(nest_.columns)} : Shape{});
    stretch.loop(0, groups, [&](const Dim& group) {
      const auto start = [&](const Dim& number) {
        return dims_.emit(number) * dims_.emit(rows_) / dims_.emit(groups);
      };
      const Vec first = start(group);
      first_row_ = dims_.bind_index(first, rows_);
      height_ = dims_.bind_index(start(group + 1) - first, kMostRows + 1);
      find_words();
      Dim before;
      for (const cpu::Segment& columns : nest_.columns) {
        stretch.loop(std::exchange(before, before + columns.trips), columns.trips, [&](const Dim& column) {
          const auto last = static_cast<int>(columns.last_lanes.value());
          tile_.block(kernel_.vector_loop) = {columns.start + column * pitch_,
                                              columns.count,
                                              columns.lanes,
                                              {columns.lanes},
                                              {columns.lanes, last}};
          tile_.scope([&] { emit_column(); });
        });
      }
    });
  }

 private:
  // The loops' positions for one number that counts through them all.
  std::map<std::string, Dim> positions(const Axes& loops, Dim number) const {
    std::map<std::string, Dim> found;
    for (size_t i = loops.size(); i-- > 0;) {
      const Dim& extent = kernel_.extent(loops[i]);
      found[kernel_.name(loops[i])] = i == 0 ? number : floor_mod(number, extent);
      number = floor_div(number, extent);
    }
    return found;
  }
  Axes tap_loops() const { return axis_range(kernel_.parallel, channel_); }

  // An input's index is the start of its row, and a step from there.
  Dim start_of(const Dim& row) const {
    std::map<std::string, Dim> at = positions(nest_.row_loops, row);
    for (int loop = kernel_.parallel; loop <= channel_; ++loop) at[kernel_.name(loop)] = 0;
    return kernel_.factor(0).index.substitute(at);
  }
  Dim step_of(const Dim& tap, const Dim& slab) const {
    Dim step = slab * kSlabSteps;
    for (const auto& [name, position] : positions(tap_loops(), tap))
      step += kernel_.factor(0).index.coefficient_of(name).value_or(0) * position;
    return step;
  }
  Pointer inputs_at(const Dim& index) {
    return dims_.address(buffers_[kernel_.factor(0).buffer], DType::F32, index);
  }
  Pointer inputs_of(const Dim& row, const Dim& step) {
    return builder_.advance(builder_.load_pointer(dims_.address(starts_, DType::I64, row), 0), DType::F32,
                            dims_.emit(step));
  }
  Pointer word_of(const Dim& tap, const Dim& slab, const Dim& row) {
    return dims_.address(words_, DType::I64, (tap * slabs_in_tap_ + slab) * kMostRows + row);
  }

  void place(const Axes& loops, const Dim& number) {
    const std::map<std::string, Dim> at = positions(loops, number);
    for (const int loop : loops)
      tile_.block(loop) = {dims_.bind_index(dims_.emit(at.at(kernel_.name(loop))), kernel_.extent(loop))};
  }

  void find_words() {
    dims_.loop(height_, [&](const Dim& row) {
      builder_.store_pointer(dims_.address(starts_, DType::I64, row), inputs_at(start_of(first_row_ + row)));
      dims_.loop(taps_, [&](const Dim& tap) {
        const auto find = [&](const Dim& slab, int64_t width) {
          builder_.store(word_of(tap, slab, row),
                         nonzero_bits(builder_, inputs_of(row, step_of(tap, slab)), width));
        };
        dims_.loop(channels_ / kSlabSteps, [&](const Dim& slab) { find(slab, kSlabSteps); });
        if (channels_ % kSlabSteps > 0) find(slabs_in_tap_ - 1, channels_ % kSlabSteps);
      });
    });
  }

  int lanes() const { return nest_.columns[0].lanes; }
  std::vector<Cell> cells() {
    return tile_.cells(loops::LoopSet{1} << kernel_.vector_loop, Cell(kernel_.loops.size()));
  }
  Pointer slot(Pointer totals, const Dim& row, size_t vector) {
    return dims_.address(totals, DType::F32, row * pitch_ + static_cast<int64_t>(vector) * lanes());
  }
  Vecs load(Pointer totals, const Dim& row) {
    Vecs vectors(cells().size());
    for (size_t i = 0; i < vectors.size(); ++i)
      vectors[i] = builder_.load(slot(totals, row, i), DType::F32, {lanes()});
    return vectors;
  }
  void store(Pointer totals, const Dim& row, const Vecs& vectors) {
    for (size_t i = 0; i < vectors.size(); ++i) builder_.store(slot(totals, row, i), vectors[i], {lanes()});
  }
  Vecs zeros() { return {cells().size(), builder_.real(DType::F32, 0)}; }
  Vecs with_earlier_blocks(const Dim& row) {
    Vecs sums = load(totals_, row);
    const Vecs earlier = earlier_.ir ? load(earlier_, row) : Vecs{};
    for (size_t i = 0; i < earlier.size(); ++i) sums[i] = earlier[i] + sums[i];
    return sums;
  }

  void for_each_row(const std::function<void(const Dim&)>& body) {
    dims_.loop(height_, [&](const Dim& row) {
      place(nest_.row_loops, first_row_ + row);
      tile_.scope([&] { body(row); });
    });
  }

  void emit_column() {
    for_each_row([&](const Dim& row) {
      Vecs starts = zeros();
      if (earlier_.ir) store(earlier_, row, starts);
      for (size_t i = 0; i < starts.size() && kernel_.reduction->start >= 0; ++i)
        starts[i] = tile_.value(kernel_.reduction->start, cells()[i]);
      store(totals_, row, starts);
    });
    dims_.loop(taps_, [&](const Dim& tap) {
      place(tap_loops(), tap);
      dims_.loop(slabs_in_tap_, [&](const Dim& slab) {
        if (earlier_.ir) end_block_before(tap * slabs_in_tap_ + slab);
        dims_.loop(height_, [&](const Dim& row) {
          if (kernel_.far_weights) prefetch_after(tap * slabs_in_tap_ + slab, row);
          add_slab(tap, slab, row);
        });
      });
    });
    for_each_row([&](const Dim& row) {
      const Vecs sums = with_earlier_blocks(row);
      // As in the dense nest, this clears the sign of a zero.
      for (size_t i = 0; i < sums.size(); ++i) tile_.set_total(cells()[i], sums[i] + 0.0);
      for (const Cell& cell : cells()) tile_.store(cell);
    });
  }

  void end_block_before(const Dim& slab) {
    const Vec ends = equal(dims_.emit(floor_mod(slab, nest_.slabs_in_block)), 0) & (dims_.emit(slab) > 0);
    dims_.loop(dims_.bind_index(select(ends, dims_.emit(height_), 0), kMostRows + 1), [&](const Dim& row) {
      store(earlier_, row, with_earlier_blocks(row));
      store(totals_, row, zeros());
    });
  }

  // Each of the first rows fetches a few steps of the next slab, which after the last is in the next column.
  void prefetch_after(const Dim& slab, const Dim& row) {
    constexpr int kStepsOfRow = 2;
    const loops::Expr& weights = kernel_.factor(1);
    const auto start_of_panel = [&](const Dim& column) {
      std::map<std::string, Dim> at{{kernel_.name(kernel_.vector_loop), column}};
      for (int loop = kernel_.parallel; loop <= channel_; ++loop) at[kernel_.name(loop)] = 0;
      return weights.index.substitute(at);
    };
    const Dim next = slab + 1;
    const Dim step = floor_div(next, slabs_in_tap_) * channels_ + floor_mod(next, slabs_in_tap_) * kSlabSteps;
    const Dim is_last = floor_div(next, taps_ * slabs_in_tap_);
    const Dim lines = step * kMachine.lanes + is_last * (start_of_panel(pitch_) - start_of_panel(0) -
                                                         taps_ * channels_ * kMachine.lanes);
    const Block& block = tile_.block(kernel_.vector_loop);
    dims_.loop(is_at_most(row + 1, kSlabSteps / kStepsOfRow), [&](const Dim&) {
      for (int64_t column = 0; column < int64_t{block.count} * lanes(); column += kMachine.lanes) {
        for (int line = 0; line < kStepsOfRow; ++line) {
          builder_.prefetch(dims_.address(
              buffers_[weights.buffer], DType::F32,
              start_of_panel(block.origin + column) + lines + (row * kStepsOfRow + line) * kMachine.lanes));
        }
      }
    });
  }

  void add_slab(const Dim& tap, const Dim& slab, const Dim& row) {
    const Pointer inputs = inputs_of(row, step_of(tap, slab));
    const Vecs start = joined(Vecs{builder_.load(word_of(tap, slab, row), DType::I64)}, load(totals_, row));
    llvm::BasicBlock* before = builder_.mark();
    const auto add_step = [&](Vecs now) {
      const Vec step = count_trailing_zeros(now[0]);
      const Vec input = builder_.load(builder_.advance(inputs, DType::F32, step), DType::F32);
      tile_.block(channel_) = {slab * kSlabSteps + dims_.bind_index(step, kSlabSteps)};
      for (size_t i = 1; i < now.size(); ++i) {
        const Pointer weights = tile_.address(kernel_.factor_load(1), cells()[i - 1]);
        now[i] = fused_mul_add(input, builder_.load(weights, DType::F32, {lanes()}), now[i]);
      }
      now[0] = now[0] & (now[0] - 1);
      return now;
    };
    const Vecs end = builder_.loop_while(
        start, [](const Vecs& now) { return ~equal(now[0], 0); },
        [&](const Vecs& now) {
          Vecs next;
          dims_.scope(before, [&] { next = add_step(now); });
          return next;
        });
    store(totals_, row, part(end, 1));
  }

  const cpu::VectorKernel& kernel_;
  const cpu::SparseRows& nest_;
  VectorBuilder& builder_;
  DimEmitter& dims_;
  const std::vector<Pointer>& buffers_;
  TileEvaluator tile_;
  int channel_;  // The innermost loop. The others of the sum are taps.
  int64_t channels_, slabs_in_tap_, taps_;
  int64_t pitch_;  // The widest column.
  Dim rows_ = 1;
  Dim first_row_, height_;  // Of the current group.
  Pointer starts_, words_;
  Pointer totals_, earlier_;  // Of the current block of the sum, and of those before.
};

}  // namespace

void emit_sparse_rows(const cpu::SparseRows& nest, VectorBuilder& builder, DimEmitter& dims,
                      const std::vector<Pointer>& buffers, const std::function<void()>& dense) {
  SparseEmitter sparse(nest, builder, dims, buffers);
  const Vec pays = sparse.has_many_zeros();
  const auto apart = [&](const std::function<void()>& body) { return dims.fenced(body), Vecs{}; };
  builder.branch(pays, [&] { return apart([&] { sparse.emit(); }); }, [&] { return apart(dense); });
}

}  // namespace ingot::codegen
