#include "loops/interpreter.h"

#include "loops/kernel_interpreter.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace ingot::loops {
namespace {

using Bytes = std::span<std::byte>;

Bytes bytes_of(Tensor& tensor) { return {tensor.data(), static_cast<size_t>(tensor.bytes())}; }

// What is read before it is written shows as NaN.
Tensor unwritten(DType dtype, const Extents& shape) {
  Tensor tensor(dtype, shape);
  std::ranges::fill(bytes_of(tensor), std::byte{0xff});
  return tensor;
}

Bytes part_of(Bytes whole, int64_t offset, int64_t size) {
  expect(offset >= 0 && offset + size <= std::ssize(whole), "a buffer lies within its memory");
  return whole.subspan(offset, size);
}

class ProgramInterpreter {
 public:
  ProgramInterpreter(const Program& program, AxisSizes sizes, const std::optional<Placement>& placement)
      : program_(program), sizes_(std::move(sizes)), is_placed_(placement.has_value()) {
    if (!placement) return;
    scratch_ = unwritten(DType::U8, {placement->scratch_bytes});
    weights_ = Tensor(DType::U8, {std::ssize(placement->weights)});
    std::ranges::copy(placement->weights, weights_.data());
  }

  Evaluated run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& variables) {
    for (const Tensor& input : inputs) inputs_.push_back(input.clone());
    for (const Tensor& variable : variables) result_.variables.push_back(variable.clone());
    for (const Port& port : program_.outputs)
      result_.outputs.push_back(
          unwritten(port.type.dtype, extents_of(upper_limits(port.type.shape), sizes_)));
    if (const auto& chunking = program_.chunking) {
      run(chunking->before);
      const int64_t batch = chunking->axis.evaluate(sizes_);
      const int64_t rows = chunking->rows.evaluate(sizes_);
      for (int64_t first = 0; first < batch; first += rows) {
        sizes_[kFirstRow] = first;
        sizes_[kChunkRows] = std::min(batch - first, rows);
        run(sizes_[kChunkRows] > 1 && chunking->full ? *chunking->full : chunking->single);
      }
    }
    run(program_.once);
    if (first_failure_ != kNoFailure) result_.failure = program_.checks.at(first_failure_);
    for (const Dim& axis : program_.measures) sizes_.emplace(axis.text(), 0);  // If it was not reached.
    for (size_t i = 0; i < result_.outputs.size(); ++i) {
      Extents shape = extents_of(program_.outputs[i].type.shape, sizes_);
      for (int64_t& size : shape) size = std::max<int64_t>(size, 0);
      result_.outputs[i] = result_.outputs[i].view(shape, dense_strides(shape), 0).clone();
    }
    return std::move(result_);
  }

 private:
  Bytes memory_for(const Buffer& buffer) {
    switch (buffer.kind) {
      case Buffer::Kind::Input: return bytes_of(inputs_[buffer.port]);
      case Buffer::Kind::Output: return bytes_of(result_.outputs[buffer.port]);
      case Buffer::Kind::State: return bytes_of(result_.variables[buffer.port]);
      case Buffer::Kind::Weights:
        return buffer.constant ? bytes_of(owned_.emplace_back(*buffer.constant))
                               : bytes_of(weights_).subspan(buffer.offset.value());
      case Buffer::Kind::Scratch:
      case Buffer::Kind::Common: break;
    }
    const int64_t size = std::max<int64_t>(upper_limit(buffer.bytes).evaluate(sizes_), 0);
    if (is_placed_) return part_of(bytes_of(scratch_), buffer.offset.evaluate(sizes_), size);
    const Tensor fresh = unwritten(DType::U8, {size});
    return bytes_of(buffer.kind == Buffer::Kind::Common
                        ? common_.try_emplace(buffer.port, fresh).first->second
                        : owned_.emplace_back(fresh));
  }

  void run(const Routine& routine) {
    owned_.clear();
    buffers_.assign(routine.buffers.size(), {});
    for (const int used : buffers_in(routine.steps)) buffers_[used] = memory_for(routine.buffers[used]);
    status_ = kNoFailure;
    settled_ = false;
    run(routine.steps);
    first_failure_ = std::min(first_failure_, status_);
  }

  bool holds(int condition) const { return part_of(buffers_[condition], 0, 1)[0] != std::byte{0}; }

  void run(const Steps& steps) {
    const Overloaded run_step{
        [&](const Kernel& kernel) {
          const int32_t failure = interpret(kernel, sizes_, buffers_);
          if (!settled_) status_ = std::min(status_, failure);
        },
        [&](const Selection& top) {
          evaluate_rows(TopK{top.k}, top.keys, {top.key_type, {top.rows, top.length}}, top.positions);
        },
        [&](const Walk& walk) {
          evaluate_rows(Forest{walk.packed->trees}, walk.keys,
                        {DType::I32, {walk.rows, walk.packed->trees->columns()}}, walk.sums);
        },
        [&](const Invocation& call) { invoke(call); },
        [&](const Measured& measured) {
          int64_t count = 0;
          std::memcpy(&count, part_of(buffers_[measured.record], int64_t{8} * measured.slot, 8).data(), 8);
          if (count < 0 || count > upper_limit(measured.axis).evaluate(sizes_)) return;
          sizes_[measured.axis.text()] = count;
          run(measured.body);
        },
        [&](const Choice& choice) { run(holds(choice.condition) ? choice.if_true : choice.if_false); },
        [&](const Repetition& loop) {
          while (holds(loop.condition)) {
            run(loop.body);
            settled_ = status_ != kNoFailure;
          }
        },
        [&](const Strips& strips) {
          const int64_t extent = strips.extent.evaluate(sizes_);
          const int64_t length = strips.length.evaluate(sizes_);
          for (int64_t start = 0; start < extent; start += length) {
            sizes_[strips.start] = std::min(start, extent - length);
            run(strips.body);
          }
        }};
    for (const Step& step : steps) std::visit(run_step, step);
  }

  void invoke(const Invocation& call) {
    std::vector<procedures::Array> arrays;
    for (size_t i = 0; i < call.buffers.size(); ++i) {
      const int64_t size = call.sizes[i].evaluate(sizes_);
      arrays.push_back({part_of(buffers_[call.buffers[i]], 0, size * size_of(call.dtypes[i])).data(), size});
    }
    procedures::entry_of(call.procedure.name).run(arrays.data());
  }

  void evaluate_rows(const Primitive& primitive, int source, const Type& type, int target) {
    Tensor keys(type.dtype, extents_of(type.shape, sizes_));
    if (keys.size() == 0) return;
    std::ranges::copy(part_of(buffers_[source], 0, keys.bytes()), keys.data());
    const Type result = infer(primitive, {type});
    Tensor found = evaluate(primitive, {keys}, result.dtype, extents_of(result.shape, sizes_));
    std::ranges::copy(bytes_of(found), part_of(buffers_[target], 0, found.bytes()).begin());
  }

  const Program& program_;
  AxisSizes sizes_;
  bool is_placed_;
  std::vector<Tensor> inputs_;
  Tensor scratch_, weights_;
  std::map<int, Tensor> common_;
  Evaluated result_;
  int32_t first_failure_ = kNoFailure;

  // Of the routine that runs.
  std::vector<Tensor> owned_;
  std::vector<Bytes> buffers_;
  int32_t status_ = kNoFailure;
  bool settled_ = false;  // A failure in one round of a loop comes before any in a later round.
};

}  // namespace

Evaluated interpret(const Program& program, const AxisSizes& sizes, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& variables, const std::optional<Placement>& placement) {
  return ProgramInterpreter(program, sizes, placement).run(inputs, variables);
}

}  // namespace ingot::loops
