// Primitives that combine many elements into one.
#include <algorithm>
#include <cmath>

#include "ir/primitives.h"
#include "support/error.h"

namespace ingot {
namespace {

void check_combiner(ScalarOp op, DType dtype) {
  expect(op == ScalarOp::Add || op == ScalarOp::Mul || op == ScalarOp::Max || op == ScalarOp::Min,
         "only add, mul, max and min reduce");
  require(info_of(op).accepts(dtype), "{} is not defined for {}", info_of(op).name, dtype);
}

Tensor filled_with_identity(ScalarOp op, DType dtype, const Extents& shape) {
  return identity_of(op, dtype).view(shape, Extents(shape.size()), 0).clone();
}

Extents strides_by_label(const Tensor& tensor, const Axes& labels, size_t label_count) {
  Extents strides(label_count);
  for (size_t axis = 0; axis < labels.size(); ++axis) strides[labels[axis]] = tensor.strides()[axis];
  return strides;
}

// The evaluator spends its time here, so one axis gets a bare loop. The tensors have an axis for each label.
template <class T>
void sum_products(size_t inner, Tensor result, const Tensor& left, const Tensor& right) {
  Extents extents = result.shape();
  const int64_t count = std::exchange(extents[inner], 1);
  const std::array strides{result.strides(), left.strides(), right.strides()};
  const std::array steps{strides[0][inner], strides[1][inner], strides[2][inner]};
  walk<3>(extents, strides, [&](const auto& at) {
    T* sums = reinterpret_cast<T*>(result.data()) + at[0];
    const T* a = reinterpret_cast<const T*>(left.data()) + at[1];
    const T* b = reinterpret_cast<const T*>(right.data()) + at[2];
    for (int64_t i = 0; i < count; ++i) sums[i * steps[0]] += a[i * steps[1]] * b[i * steps[2]];
  });
}

Tensor without_repeats(const Tensor& tensor) {
  Extents shape = tensor.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = 1;
  }
  return tensor.view(shape, tensor.strides(), 0);
}

// What it repeats is converted once.
Tensor in_memory_as(DType dtype, const Tensor& tensor) {
  if (tensor.dtype() == dtype && !tensor.is_deferred()) return tensor;
  const Tensor copy = without_repeats(tensor).dense().loaded().cast(dtype);
  Extents strides = copy.strides();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (tensor.strides()[axis] == 0) strides[axis] = 0;
  }
  return copy.view(tensor.shape(), strides, 0);
}

// The axis of the result along which a deferred factor is taken in pieces, and their length. That leaves the
// order of each sum as it is.
std::pair<int, int64_t> cut_of(const std::array<Tensor, 2>& factors, int rank) {
  constexpr int64_t kPieceElements = 1 << 20;
  const Tensor larger =
      std::ranges::max({without_repeats(factors[0]), without_repeats(factors[1])}, {}, &Tensor::size);
  const Extents& shape = larger.shape();
  const auto axis = static_cast<int>(std::max_element(shape.begin(), shape.begin() + rank) - shape.begin());
  if (axis == rank || shape[axis] == 1 || !larger.is_deferred()) return {axis, factors[0].shape()[axis]};
  return {axis, std::max<int64_t>(kPieceElements / (larger.size() / shape[axis]), 1)};
}

}  // namespace

Tensor identity_of(ScalarOp op, DType dtype) {
  if (op == ScalarOp::Add || op == ScalarOp::Mul)
    return Tensor::from_integers(dtype, {}, {op == ScalarOp::Mul});
  if (is_float(dtype)) return Tensor::from_reals(dtype, {}, {op == ScalarOp::Max ? -HUGE_VAL : HUGE_VAL});
  return Tensor::from_integers(dtype, {}, {op == ScalarOp::Max ? min_integer(dtype) : max_integer(dtype)});
}

void accumulate(ScalarOp op, Tensor& totals, int64_t total, const Tensor& terms, int64_t term) {
  const ScalarOpInfo& info = info_of(op);
  if (is_float(terms.dtype())) {
    totals.set_real(total, info.on_reals(totals.real(total), terms.real(term)));
  } else {
    totals.set_integer(total, info.on_integers(totals.integer(total), terms.integer(term), terms.dtype()));
  }
}

Type Reduce::infer(const std::vector<Type>& operands) const {
  const Type& operand = operands.at(0);
  check_combiner(op, operand.dtype);
  Type result{operand.dtype, {}};
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) result.shape.push_back(operand.shape[axis]);
  }
  expect(result.shape.size() + axes.size() == operand.shape.size(), "reduced axes exist, ascend and differ");
  return result;
}

Tensor Reduce::evaluate(const Evaluation& context) const {
  const Tensor& operand = context.operands[0];
  Tensor result = filled_with_identity(op, context.dtype, context.shape);
  Extents strides = result.strides();
  for (const int axis : axes) strides.insert(strides.begin() + axis, 0);
  walk<2>(operand.shape(), {strides, operand.strides()},
          [&](const auto& at) { accumulate(op, result, at[0], operand, at[1]); });
  return result;
}

std::string Reduce::attributes() const {
  return fmt::format("{} over {}", info_of(op).name, fmt::join(axes, ", "));
}

Type Scan::infer(const std::vector<Type>& operands) const {
  check_combiner(op, operands.at(0).dtype);
  expect(axis >= 0 && axis < operands[0].rank(), "a scan runs along an axis that exists");
  return operands[0];
}

Tensor Scan::evaluate(const Evaluation& context) const {
  Tensor result = context.operands[0].clone();
  const int64_t stride = result.strides()[axis];
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    if (i / stride % context.shape[axis] > 0) accumulate(op, result, i, result, i - stride);
  }
  return result;
}

std::string Scan::attributes() const { return fmt::format("{} over {}", info_of(op).name, axis); }

Shape Contract::label_extents(const Shape& left, const Shape& right) const {
  std::map<int, Dim> extents;
  for (const int side : {0, 1}) {
    const Shape& shape = side == 0 ? left : right;
    expect(labels[side].size() == shape.size(), "a contraction labels every axis");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      expect(std::ranges::count(labels[side], labels[side][axis]) == 1, "an operand's labels differ");
      require(extents.emplace(labels[side][axis], shape[axis]).first->second == shape[axis],
              "cannot multiply the shapes {} and {}", left, right);
    }
  }
  Shape result;
  for (const auto& [label, extent] : extents) {
    expect(label == std::ssize(result), "labels count up from 0");
    result.push_back(extent);
  }
  expect(rank <= std::ssize(result), "each axis of a contraction's result comes from an operand");
  return result;
}

Type Contract::infer(const std::vector<Type>& operands) const {
  const bool bytes = operands.at(0).dtype == DType::U8 && operands.at(1).dtype == DType::I8;
  const DType dtype = bytes ? DType::I32 : operands[0].dtype;
  require(bytes || dtype == operands[1].dtype, "cannot multiply {} by {}", dtype, operands[1].dtype);
  check_combiner(ScalarOp::Add, dtype);
  return {dtype, part(label_extents(operands[0].shape, operands[1].shape), 0, rank)};
}

Tensor Contract::evaluate(const Evaluation& context) const {
  const DType working = is_float(context.dtype) ? context.dtype : DType::U64;
  const std::vector<Tensor>& operands = context.operands;
  Extents extents = extents_of(label_extents(shape_of(operands[0].shape()), shape_of(operands[1].shape())));
  extents.push_back(1);
  const Tensor result(working, context.shape);
  if (product(extents) == 0) return result.cast(context.dtype);
  const auto by_label = [&](const Tensor& tensor, const Axes& own) {
    return tensor.view(extents, strides_by_label(tensor, own, extents.size()), 0);
  };
  std::array factors{by_label(operands[0], labels[0]), by_label(operands[1], labels[1])};
  const auto [cut, length] = cut_of(factors, rank);
  for (Tensor& factor : factors) {
    if (factor.strides()[cut] == 0) factor = in_memory_as(working, factor);
  }
  const auto sum = working == DType::F32   ? sum_products<float>
                   : working == DType::F64 ? sum_products<double>
                                           : sum_products<uint64_t>;
  const size_t longest = std::ranges::max_element(extents) - extents.begin();
  for (int64_t start = 0; start < extents[cut]; start += length) {
    Extents shape = extents;
    shape[cut] = std::min(length, extents[cut] - start);
    const auto piece = [&](const Tensor& whole) {
      return whole.view(shape, whole.strides(), start * whole.strides()[cut]);
    };
    sum(longest, piece(by_label(result, axis_range(0, rank))), in_memory_as(working, piece(factors[0])),
        in_memory_as(working, piece(factors[1])));
  }
  return result.cast(context.dtype);
}

std::string Contract::attributes() const {
  return fmt::format("[{}] x [{}] -> first {}", fmt::join(labels[0], " "), fmt::join(labels[1], " "), rank);
}

}  // namespace ingot
