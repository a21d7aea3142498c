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

std::optional<Positions> unless_wrapping(Value value, const Positions& positions) {
  const int64_t limit = value.dtype() == DType::I32 ? limits::kAxisSize : INT64_MAX - 1;
  return (value.dim(positions.axis) * positions.scale).most() > limit ? std::nullopt
                                                                      : std::optional(positions);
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
  if (value.is(ScalarOp::Cast)) return unless_wrapping(value, *inner);
  const Value factor = value.is(ScalarOp::Mul) ? value.operand(1).before<View>() : Value{};
  const auto sizes = factor && product(factor.shape()) == 1 ? known_sizes(factor) : std::nullopt;
  if (!sizes) return std::nullopt;
  const Dim& scale = sizes->front();
  const bool is_small =
      scale.is_constant()
          ? scale.value() >= 1 &&
                scale.value() <= kLargestPositionScale / std::max<int64_t>(inner->scale.most(), 1)
          : scale.least() >= 0 && inner->scale == 1;
  return is_small ? unless_wrapping(value, {inner->axis, inner->scale * scale}) : std::nullopt;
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
