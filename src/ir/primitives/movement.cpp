// Primitives that move elements to places known from shapes alone.
#include "ir/primitives.h"
#include "support/error.h"

namespace ingot {

Type Reshape::infer(const std::vector<Type>& operands) const {
  const Type& operand = operands.at(0);
  require(product(shape) == product(operand.shape), "cannot reshape {} to {}", operand.shape, shape);
  return {operand.dtype, shape};
}

Tensor Reshape::evaluate(const Evaluation& context) const {
  return context.operands[0].reshaped(context.shape);
}
std::string Reshape::attributes() const { return ""; }

View View::identity(const Shape& shape) {
  View view{.axes = {}, .starts = std::vector<Dim>(shape.size())};
  for (int axis = 0; axis < std::ssize(shape); ++axis) view.axes.push_back({shape[axis], axis});
  return view;
}

bool View::repeats() const {
  for (const Axis& a : axes) {
    if (a.extent == 1) continue;
    if (a.source == kRepeat) return true;
    for (const Axis& b : axes) {
      if (&a == &b || a.source != b.source || b.extent == 1 || std::abs(a.step) > std::abs(b.step)) continue;
      if (!surely_at_most(a.extent * std::abs(a.step), std::abs(b.step))) return true;
    }
  }
  return false;
}

Shape View::shape() const {
  Shape result;
  for (const Axis& axis : axes) result.push_back(axis.extent);
  return result;
}

Type View::infer(const std::vector<Type>& operands) const {
  const Type& operand = operands.at(0);
  expect(starts.size() == operand.shape.size(), "a view has a start for each axis of its operand");
  std::vector<Dim> lowest = starts;
  std::vector<Dim> highest = starts;
  for (const Axis& axis : axes) {
    expect(axis.source >= kRepeat && axis.source < operand.rank(), "a view reads axes that exist");
    if (axis.source != kRepeat)
      (axis.step < 0 ? lowest : highest)[axis.source] += (axis.extent - 1) * axis.step;
  }
  if (product(shape()) != 0) {
    for (int axis = 0; axis < operand.rank(); ++axis) {
      // With run-time sizes, whoever makes the view records the condition with require_at_most.
      require(!surely_at_most(lowest[axis], -1) && !surely_at_most(operand.shape[axis], highest[axis]),
              "positions {} to {} lie outside axis {} of the shape {}", lowest[axis], highest[axis], axis,
              operand.shape);
    }
  }
  return {operand.dtype, shape()};
}

Tensor View::evaluate(const Evaluation& context) const {
  const Tensor& operand = context.operands[0];
  Extents strides;
  for (const Axis& axis : axes)
    strides.push_back(axis.source == kRepeat ? 0 : axis.step * operand.strides()[axis.source]);
  int64_t offset = 0;
  for (size_t axis = 0; axis < starts.size(); ++axis)
    offset += starts[axis].evaluate(context.sizes) * operand.strides()[axis];
  return operand.view(context.shape, strides, offset);
}

std::string View::attributes() const {
  std::vector<std::string> positions;
  for (int source = 0; source < std::ssize(starts); ++source) {
    Dim position = starts[source];
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i].source == source) position += Dim::axis(fmt::format("#{}", i)) * axes[i].step;
    }
    positions.push_back(position.text());
  }
  return fmt::format("{}", fmt::join(positions, ", "));
}

Type Concat::infer(const std::vector<Type>& operands) const {
  Type result = operands.at(0);
  expect(axis >= 0 && axis < result.rank(), "a concat joins along an axis that exists");
  Dim total;
  for (const Type& operand : operands) {
    if (operand.rank() == result.rank()) result.shape[axis] = operand.shape[axis];
    require(operand == result, "cannot join {} and {} along axis {}", operands[0].text(), operand.text(),
            axis);
    total += operand.shape[axis];
  }
  result.shape[axis] = total;
  return result;
}

Tensor Concat::evaluate(const Evaluation& context) const {
  const Tensor result(context.dtype, context.shape);
  int64_t start = 0;
  for (const Tensor& operand : context.operands) {
    result.view(operand.shape(), result.strides(), start * result.strides()[axis]).assign(operand);
    start += operand.shape()[axis];
  }
  return result;
}

std::string Concat::attributes() const { return std::to_string(axis); }

}  // namespace ingot
