#include "codegen/staging.h"

#include "codegen/exports.h"

namespace ingot::codegen {
namespace {

// What the movers know of a call. The kernels find the tensors by the array kCallPointers.
enum CallWord { kCallDims, kCallInputs, kCallOutputs, kCallState, kCallScratch, kCallPointers };

// A tensor is dense if its row stride is kDenseWidth.
enum MoverArgument {
  kTensor,
  kPointerSlot,
  kCopy,
  kFirstRow,
  kRowCount,
  kWidth,
  kDenseWidth,
  kMoverArguments
};

// Four by four, which every baseline has in its registers.
constexpr int kSquare = 4;

// Some rows of a tensor, and their dense copy, which has room for a few elements more.
class RowCopier {
 public:
  RowCopier(VectorBuilder& builder, int64_t element_bytes, bool is_output, Pointer data,
            const Vec& row_stride, const Vec& column_stride)
      : builder_(builder),
        element_bytes_(element_bytes),
        is_output_(is_output),
        data_(data),
        row_stride_(row_stride),
        column_stride_(column_stride) {}

  void run() {
    if (element_bytes_ != 4) return by_elements();
    const Vec in_columns = equal(row_stride_, 1) & (rows_ >= kSquare);
    builder_.when(in_columns, [&] { by_squares(); });
    builder_.when(~in_columns, [&] { by_elements(); });
  }

 private:
  Pointer in_tensor(const Vec& row, const Vec& column) const {
    return builder_.advance(data_, DType::U8, (row * row_stride_ + column * column_stride_) * element_bytes_);
  }
  Pointer in_copy(const Vec& row, const Vec& column) const {
    return builder_.advance(copy_, DType::U8, (row * width_ + column) * element_bytes_);
  }

  void by_elements() {
    builder_.loop(rows_, [&](const Vec& row) {
      builder_.loop(width_, [&](const Vec& column) {
        const Pointer places[] = {in_tensor(row, column), in_copy(row, column)};
        const Lanes bytes{static_cast<int>(element_bytes_)};
        builder_.store(places[!is_output_], builder_.load(places[is_output_], DType::U8, bytes), bytes);
      });
    });
  }

  static Vecs transposed(const Vecs& lines) {
    const Vecs pairs{permute(lines[0], lines[1], {0, 4, 1, 5}), permute(lines[2], lines[3], {0, 4, 1, 5}),
                     permute(lines[0], lines[1], {2, 6, 3, 7}), permute(lines[2], lines[3], {2, 6, 3, 7})};
    return {permute(pairs[0], pairs[1], {0, 1, 4, 5}), permute(pairs[0], pairs[1], {2, 3, 6, 7}),
            permute(pairs[2], pairs[3], {0, 1, 4, 5}), permute(pairs[2], pairs[3], {2, 3, 6, 7})};
  }

  // The last square of each axis overlaps the one before. A row of fewer than four repeats its last column;
  // in the copy that spills into the next row, which is written later, and in the tensor the right value
  // comes last.
  void by_squares() {
    const auto squares_in = [](const Vec& size) { return (size + (kSquare - 1)) >> 2; };
    const Lanes line{kSquare};
    builder_.loop(squares_in(width_), [&](const Vec& across) {
      const Vec column = greater(lesser(across * kSquare, width_ - kSquare), 0);
      std::array<Pointer, kSquare> columns;
      for (int i = 0; i < kSquare; ++i)
        columns[i] = in_tensor(builder_.integer(0), lesser(column + i, width_ - 1));
      builder_.loop(squares_in(rows_), [&](const Vec& down) {
        const Vec row = lesser(down * kSquare, rows_ - kSquare);
        const auto place = [&](bool is_of_copy, int i) {
          return is_of_copy ? in_copy(row + i, column) : builder_.advance(columns[i], DType::I32, row);
        };
        Vecs lines;
        for (int i = 0; i < kSquare; ++i)
          lines.push_back(builder_.load(place(is_output_, i), DType::I32, line));
        lines = transposed(lines);
        for (int step = 0; step < kSquare; ++step) {
          const int i = is_output_ ? kSquare - 1 - step : step;
          builder_.store(place(!is_output_, i), lines[i], line);
        }
      });
    });
  }

  VectorBuilder& builder_;
  int64_t element_bytes_;
  bool is_output_;
  Pointer data_;
  Vec row_stride_, column_stride_;
  Pointer copy_ = builder_.pointer_argument(kCopy);
  Vec rows_ = builder_.argument(kRowCount), width_ = builder_.argument(kWidth);
};

Dim rows_of(const Shape& shape) { return shape.empty() ? 1 : shape[0]; }
Dim width_of(const Shape& shape) { return product(shape, 1); }

}  // namespace

Staging::Staging(Module& module, const cpu::Plan& plan, const Cpu& baseline)
    : module_(module), plan_(plan), baseline_(baseline) {
  for (const auto* ports : {&plan.inputs, &plan.outputs}) {
    for (const loops::Port& port : *ports) {
      const Shape& shape = port.type.shape;
      ports_.push_back({&port.type, ports == &plan.outputs,
                        plan.chunks_do_all() && rows_of(shape) == plan.chunking->axis &&
                            !width_of(shape).mentions(plan.chunking->axis.text())});
    }
  }
}

Vecs Staging::offsets(DimEmitter& dims) const {
  const auto padded = [](const Vec& bytes) {
    return (bytes + (2 * kMachine.cache_line - 1)) & -int64_t{kMachine.cache_line};
  };
  Vecs offsets{padded(dims.emit(plan_.scratch_bytes))};
  for (const Port& port : ports_) {
    const Shape bounds = upper_limits(port.type->shape);
    const Dim rows = port.goes_by_chunks ? min(plan_.chunking->rows, bounds[0]) : rows_of(bounds);
    offsets.push_back(offsets.back() +
                      padded(dims.emit(rows * width_of(bounds) * size_of(port.type->dtype))));
  }
  return offsets;
}

Vec Staging::scratch_bytes(DimEmitter& dims) const { return offsets(dims).back(); }

llvm::Function* Staging::tensor_mover(int64_t element_bytes, Phase phase, bool is_output) {
  llvm::Function*& function = tensor_movers_[{element_bytes, phase, is_output}];
  if (function) return function;
  std::vector<Slot> slots(kFirstRow, Slot::Pointer);
  slots.resize(kMoverArguments, Slot::I64);
  return function = module_.define({"move", Slot::Void, slots, baseline_}, [&](VectorBuilder& builder) {
    const Pointer tensor = builder.pointer_argument(kTensor);
    const auto field = [&](size_t offset) {
      return builder.load(builder.advance(tensor, DType::U8, static_cast<int>(offset)), DType::I64);
    };
    const Pointer data = builder.load_pointer(tensor, 0);
    const Vec row_stride = field(offsetof(ingot_strided, row_stride));
    const Vec column_stride = field(offsetof(ingot_strided, column_stride));
    const Vec dense_width = builder.argument(kDenseWidth);
    const Vec is_dense = equal(row_stride | column_stride, 0) |
                         (equal(row_stride, dense_width) & (equal(column_stride, 1) | equal(dense_width, 1)));
    const Vec skipped = builder.argument(kFirstRow) * element_bytes;
    if (phase == Phase::Enter) builder.store_pointer(builder.pointer_argument(kPointerSlot), data);
    builder.when(~is_dense, [&] {
      // The kernels add the first row again.
      if (phase == Phase::Enter) {
        builder.store_pointer(builder.pointer_argument(kPointerSlot),
                              builder.advance(builder.pointer_argument(kCopy), DType::U8,
                                              -(skipped * builder.argument(kWidth))));
      }
      if (is_output != (phase == Phase::Leave)) return;
      RowCopier(builder, element_bytes, is_output, builder.advance(data, DType::U8, skipped * row_stride),
                row_stride, column_stride)
          .run();
    });
    builder.finish();
  });
}

void Staging::move_ports(VectorBuilder& builder, DimEmitter& dims, Pointer words, Phase phase,
                         const Vec& first, const Vec& rows) {
  const Vecs places = offsets(dims);
  const Pointer scratch = builder.load_pointer(words, kCallScratch);
  for (int64_t i = 0; i < std::ssize(ports_); ++i) {
    const Port& port = ports_[i];
    if (port.goes_by_chunks != static_cast<bool>(rows) || (phase == Phase::Leave && !port.is_output))
      continue;
    const Shape& shape = port.type->shape;
    // Sizes from the data are known only at the end, so until then no stride can count as dense.
    const auto size = [&](const Dim& exact) {
      if (phase == Phase::Enter) return dims.emit(upper_limits({exact})[0]);
      bind_measured(plan_, exact, scratch, builder, dims);
      return dims.emit(max(exact, 0));
    };
    const Vec width = size(width_of(shape));
    const Vec dense_width = is_measured({width_of(shape)}) ? builder.integer(INT64_MIN) : width;
    const Pointer tensor = builder.advance(
        builder.load_pointer(words, port.is_output ? kCallOutputs : kCallInputs), DType::U8,
        (i - (port.is_output ? std::ssize(plan_.inputs) : 0)) * int64_t{sizeof(ingot_strided)});
    builder.call(tensor_mover(size_of(port.type->dtype), phase, port.is_output),
                 {tensor.ir, builder.advance(builder.load_pointer(words, kCallPointers), DType::I64, i).ir,
                  builder.advance(scratch, DType::U8, places[i]).ir, first.ir,
                  (rows ? rows : size(rows_of(shape))).ir, width.ir, dense_width.ir});
  }
}

llvm::Function* Staging::chunk_mover(Phase phase) {
  llvm::Function*& function = chunk_movers_[phase];
  if (function) return function;
  return function = module_.define(
             {"move_chunk", Slot::Void, {Slot::Pointer, Slot::I64, Slot::I64}, baseline_},
             [&](VectorBuilder& builder) {
               const Pointer words = builder.pointer_argument(0);
               DimEmitter dims(builder);
               bind_axes(plan_, builder.load_pointer(words, kCallDims), builder, dims);
               move_ports(builder, dims, words, phase, builder.argument(1), builder.argument(2));
               builder.finish();
             });
}

void Staging::around_chunk(VectorBuilder& builder, Pointer team, const Vec& first, const Vec& rows,
                           const std::function<void()>& body) {
  if (std::ranges::none_of(ports_, &Port::goes_by_chunks)) return body();
  const auto move = [&](Phase phase) {
    builder.when(~equal(field_of(builder, team, kStridedCall), 0), [&] {
      builder.call(chunk_mover(phase), {builder.load_pointer(team, kStridedCall).ir, first.ir, rows.ir});
    });
  };
  move(Phase::Enter);
  body();
  move(Phase::Leave);
}

Vec Staging::run(VectorBuilder& builder, DimEmitter& dims, llvm::Function* run) {
  const auto given = [&](CallWord word) { return builder.pointer_argument(word).ir; };
  const Pointer pointers = builder.stack_bytes(8 * std::ssize(ports_));
  const Pointer words = stacked_words(builder, {given(kCallDims), given(kCallInputs), given(kCallOutputs),
                                                given(kCallState), given(kCallScratch), pointers.ir});
  const Vec none = builder.integer(0);
  const Pointer team = team_with(builder, {{kStridedCall, words.ir}});
  move_ports(builder, dims, words, Phase::Enter, none, {});
  const Pointer outputs = builder.advance(pointers, DType::I64, int64_t{std::ssize(plan_.inputs)});
  const Vec status = builder.call(
      run, {given(kCallDims), pointers.ir, outputs.ir, given(kCallState), given(kCallScratch), team.ir});
  move_ports(builder, dims, words, Phase::Leave, none, {});
  return status;
}

}  // namespace ingot::codegen
