#include "ir/deferred_fold.h"

namespace ingot {
namespace {

Tensor deferred_elementwise(const Elementwise& op, const std::vector<Tensor>& operands, DType dtype,
                            const Extents& shape) {
  const auto make = [op, operands, dtype](int64_t first, int64_t count, std::byte* to) {
    std::vector<Tensor> pieces;
    pieces.reserve(operands.size());
    for (const Tensor& operand : operands) pieces.push_back(operand.elements(first, count));
    evaluate(op, pieces, dtype, {count}).copy_elements(0, count, to);
  };
  return Tensor::deferred(dtype, shape, make, operands);
}

// A row of the result is a row of each part in turn.
std::optional<Tensor> deferred_concat(int axis, const std::vector<Tensor>& parts, const Extents& shape) {
  constexpr int64_t kShortestMeanRun = 64;
  const int64_t row = product(shape, axis);
  if (row < kShortestMeanRun * std::ssize(parts)) return std::nullopt;
  const auto make = [axis, parts, row](int64_t first, int64_t count, std::byte* to) {
    for (const int64_t end = first + count; first < end;) {
      int64_t within = first % row;
      auto part = parts.begin();
      for (; within >= product(part->shape(), axis); ++part) within -= product(part->shape(), axis);
      const int64_t length = product(part->shape(), axis);
      const int64_t run = std::min(length - within, end - first);
      part->copy_elements(first / row * length + within, run, to);
      to += run * size_of(part->dtype());
      first += run;
    }
  };
  return Tensor::deferred(parts[0].dtype(), shape, make, parts);
}

}  // namespace

std::optional<Tensor> deferred_result(const Primitive& primitive, const std::vector<Tensor>& operands,
                                      DType dtype, const Extents& shape) {
  if (product(shape) * size_of(dtype) < Tensor::kSmallestDeferred) return std::nullopt;
  if (std::holds_alternative<Reshape>(primitive)) return operands[0].deferred_dense().reshaped(shape);
  if (const auto* concat = std::get_if<Concat>(&primitive))
    return deferred_concat(concat->axis, operands, shape);
  // A bit cast makes no copy.
  if (const auto* op = std::get_if<Elementwise>(&primitive); op && op->op != ScalarOp::Bitcast)
    return deferred_elementwise(*op, operands, dtype, shape);
  return std::nullopt;
}

}  // namespace ingot
