#include "passes/positions.h"

#include "ir/fold.h"
#include "ir/ops.h"

namespace ingot {
namespace {

constexpr int64_t kLargestPositionScale = 1 << 20;

std::optional<Positions> constant_positions(const Tensor& tensor) {
  const auto axis = std::ranges::find(tensor.shape(), tensor.size());
  if (tensor.size() < 2 || axis == tensor.shape().end()) return std::nullopt;
  const std::vector<int64_t> values = tensor.integers();
  if (values[1] < 1 || values[1] > kLargestPositionScale) return std::nullopt;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (values[i] != i * values[1]) return std::nullopt;
  }
  return Positions{static_cast<int>(axis - tensor.shape().begin()), values[1]};
}

std::optional<Positions> positions_behind(Value value, int depth) {
  if (depth == 0 || (value.dtype() != DType::I32 && value.dtype() != DType::I64)) return std::nullopt;
  if (value.as<Iota>()) return Positions{0, 1};
  if (const auto* constant = value.as<Constant>()) return constant_positions(constant->value);
  if (value.node->operands.empty()) return std::nullopt;
  const std::optional<Positions> inner = positions_behind(value.operand(0), depth - 1);
  if (!inner) return std::nullopt;
  if (value.as<Reshape>()) {
    const auto axis = axis_after_reshape(value.operand(0).shape(), inner->axis, value.shape());
    return axis ? std::optional(Positions{*axis, inner->scale}) : std::nullopt;
  }
  if (const auto* view = value.as<View>()) {
    const auto reader = std::ranges::find(view->axes, inner->axis, &View::Axis::source);
    if (std::ranges::count(view->axes, inner->axis, &View::Axis::source) != 1 || reader->step != 1 ||
        view->starts[inner->axis] != 0)
      return std::nullopt;
    return Positions{static_cast<int>(reader - view->axes.begin()), inner->scale};
  }
  const auto factor = value.is(ScalarOp::Mul) ? known_splat(value.operand(1)) : std::nullopt;
  const int64_t scale = factor ? factor->integer(0) : value.is(ScalarOp::Cast) ? 1 : 0;
  if (scale < 1 || scale > kLargestPositionScale / inner->scale) return std::nullopt;
  const bool may_wrap = value.dtype() == DType::I32 &&
                        value.dim(inner->axis).most() > limits::kAxisSize / (scale * inner->scale);
  return may_wrap ? std::nullopt : std::optional(Positions{inner->axis, scale * inner->scale});
}

}  // namespace

std::optional<Positions> as_positions(Value value) {
  constexpr int kDepth = 8;
  return positions_behind(value, kDepth);
}

std::optional<int> axis_after_reshape(const Shape& from, int axis, const Shape& to) {
  for (int i = 0; i < std::ssize(to); ++i) {
    if (to[i] == from[axis] && product(to, i + 1) == product(from, axis + 1)) return i;
  }
  return std::nullopt;
}

Value without_repeats(Value value, int axis) {
  if (value.dim(axis) == 1) return value;
  const View* spread = value.as<View>();
  if (!spread || spread->axes[axis].source != View::kRepeat) return {};
  View once = *spread;
  once.axes[axis].extent = 1;
  return view(value.operand(0), once);
}

}  // namespace ingot
