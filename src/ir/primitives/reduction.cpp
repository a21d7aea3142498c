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

void accumulate(ScalarOp op, Tensor& totals, int64_t total, const Tensor& terms, int64_t term) {
  const ScalarOpInfo& info = info_of(op);
  if (is_float(terms.dtype())) {
    totals.set_real(total, info.on_reals(totals.real(total), terms.real(term)));
  } else {
    totals.set_integer(total, info.on_integers(totals.integer(total), terms.integer(term), terms.dtype()));
  }
}

Extents strides_by_label(const Tensor& tensor, const Axes& labels, size_t label_count) {
  Extents strides(label_count);
  for (size_t axis = 0; axis < labels.size(); ++axis) strides[labels[axis]] = tensor.strides()[axis];
  return strides;
}

// The evaluator spends its time here, so the longest axis gets a bare loop.
template <class T>
void sum_products(Extents extents, const std::array<Extents, 3>& strides, Tensor& result, const Tensor& left,
                  const Tensor& right) {
  const size_t inner = std::ranges::max_element(extents) - extents.begin();
  const int64_t count = std::exchange(extents[inner], 1);
  const std::array steps{strides[0][inner], strides[1][inner], strides[2][inner]};
  const std::array factors{left.loaded(), right.loaded()};
  walk<3>(extents, strides, [&](const auto& at) {
    T* sums = reinterpret_cast<T*>(result.data()) + at[0];
    const T* a = reinterpret_cast<const T*>(factors[0].data()) + at[1];
    const T* b = reinterpret_cast<const T*>(factors[1].data()) + at[2];
    for (int64_t i = 0; i < count; ++i) sums[i * steps[0]] += a[i * steps[1]] * b[i * steps[2]];
  });
}

}  // namespace

Tensor identity_of(ScalarOp op, DType dtype) {
  if (op == ScalarOp::Add || op == ScalarOp::Mul)
    return Tensor::from_integers(dtype, {}, {op == ScalarOp::Mul});
  if (is_float(dtype)) return Tensor::from_reals(dtype, {}, {op == ScalarOp::Max ? -HUGE_VAL : HUGE_VAL});
  return Tensor::from_integers(dtype, {}, {op == ScalarOp::Max ? min_integer(dtype) : max_integer(dtype)});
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
  const Tensor left = context.operands[0].cast(working);
  const Tensor right = context.operands[1].cast(working);
  Extents extents = extents_of(label_extents(shape_of(left.shape()), shape_of(right.shape())));
  extents.push_back(1);
  Tensor result(working, context.shape);
  const std::array strides{strides_by_label(result, axis_range(0, rank), extents.size()),
                           strides_by_label(left, labels[0], extents.size()),
                           strides_by_label(right, labels[1], extents.size())};
  const auto sum = working == DType::F32   ? sum_products<float>
                   : working == DType::F64 ? sum_products<double>
                                           : sum_products<uint64_t>;
  sum(extents, strides, result, left, right);
  return result.cast(context.dtype);
}

std::string Contract::attributes() const {
  return fmt::format("[{}] x [{}] -> first {}", fmt::join(labels[0], " "), fmt::join(labels[1], " "), rank);
}

}  // namespace ingot
