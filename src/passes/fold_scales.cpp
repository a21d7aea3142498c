// A trained network is full of per-channel scales and shifts: batch normalisation, input standardisation.
// Beside a layer with constant weights they cost nothing:
//
//     (x . W + b) * s + t   becomes   x . (W * s) + (b * s + t)
//     (x * s + t) . W       becomes   x . (s * W) + t . W
//
// Both change rounding, so they are refused where that would show: ahead of a step, with weights whose
// products may be exact, and with extreme constants. They are also refused if a huge input would no longer
// overflow.
#include <algorithm>
#include <cmath>

#include "ir/exactness.h"
#include "ir/fold.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/costs.h"
#include "passes/growth.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// A shift ahead of a layer cancels against the data; a large one would cancel after the sum instead, with
// fewer digits.
constexpr double kLargestInputShift = 16;
constexpr double kLargestScale = 1e6;

// Constants that vary along one run of axes. Described by flat position, they pass through reshapes
// unchanged.
struct Channels {
  Value values;  // A constant vector.
  Dim stride;    // The number of consecutive elements that share one of the values.
};

bool within(const Channels& channels, double least, double most) {
  return std::ranges::all_of(constant_of(channels.values).reals(), [&](double value) {
    return value == 0 || (std::fabs(value) >= least && std::fabs(value) <= most);
  });
}

bool is_mild_scale(const Channels& scale) { return within(scale, 1 / kLargestScale, kLargestScale); }

// The weights times the factors, if each stays a normal number, zero or infinite as it was, or is multiplied
// by zero. A weight above `most_shrunk` must not shrink.
Value scaled_weights(Value weights, Value factors, double most_shrunk) {
  if (is_large_and_narrow(weights)) return {};
  const Value scaled = weights * factors;
  if (!scaled.as<Constant>()) return {};
  const Tensor& before = weights.as<Constant>()->value;
  const Tensor& after = scaled.as<Constant>()->value;
  const Tensor by = known_tensor(broadcast_to(factors, weights.shape())).value();
  const auto kind = [is_single = weights.dtype() == DType::F32](double weight) {
    return is_single ? std::fpclassify(static_cast<float>(weight)) : std::fpclassify(weight);
  };
  constexpr int64_t kPiece = 4096;
  for (int64_t first = 0; first < before.size(); first += kPiece) {
    const std::vector<double> old = before.reals(first, kPiece), now = after.reals(first, kPiece),
                              factor = by.reals(first, kPiece);
    for (size_t i = 0; i < old.size(); ++i) {
      const bool fits = (factor[i] == 0 || kind(old[i]) == kind(now[i])) &&
                        (std::fabs(old[i]) <= most_shrunk || std::fabs(factor[i]) >= 1);
      if (!fits) return {};
    }
  }
  return scaled;
}

std::optional<Channels> as_channels(Value value) {
  if (!is_float(value.dtype())) return std::nullopt;
  if (const auto splat = known_splat(value)) return Channels{flatten(constant(*splat)), 1};
  const View* repeated = value.as<View>();
  if (!value.before<View>().as<Constant>()) return std::nullopt;
  View compact = View::identity(value.shape());
  std::optional<int> varying;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.dim(axis) == 1 || (repeated && repeated->axes[axis].source == View::kRepeat)) {
      compact.axes[axis].extent = 1;
    } else if (std::exchange(varying, axis)) {
      return std::nullopt;
    }
  }
  const Value values = flatten(view(value, compact));
  if (!values.as<Constant>()) return std::nullopt;
  return Channels{values, varying ? product(value.shape(), *varying + 1) : 1};
}

// The channels shaped to broadcast against `shape`, if they line up with its axes.
Value aligned(const Channels& channels, const Shape& shape) {
  const Dim count = channels.values.dim(0);
  if (count == 1) return reshape(channels.values, Shape(shape.size(), 1));
  for (size_t end = shape.size(); end > 0; --end) {
    for (size_t begin = 0; begin < end && product(shape, end) == channels.stride; ++begin) {
      if (product(shape, begin, end) != count) continue;
      return reshape(channels.values,
                     joined(Shape(begin, 1), part(shape, begin, end), Shape(shape.size() - end, 1)));
    }
  }
  return {};
}

// A tensor whose axes have the labels `from`, arranged to broadcast against one labelled `to`.
Value relabelled(Value x, const Axes& from, const Axes& to) {
  View moved{.axes = std::vector<View::Axis>(to.size(), {1}), .starts = std::vector<Dim>(from.size())};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) continue;
    const auto found = std::ranges::find(to, from[axis]);
    if (found == to.end()) return {};
    moved.axes[found - to.begin()] = {x.dim(axis), axis};
  }
  return view(x, moved);
}

struct WithConstant {
  Value x;
  Channels constant;
};

// Reads x + c (also as x - c), or x * c (also as x / c).
std::optional<WithConstant> split(ScalarOp op, const Node& node, const Values& operands) {
  const ScalarOp inverse = op == ScalarOp::Add ? ScalarOp::Sub : ScalarOp::Div;
  const Value value{&node};
  if (!value.is(op) && !value.is(inverse)) return std::nullopt;
  if (auto channels = as_channels(operands[1])) {
    if (value.is(inverse)) channels->values = op == ScalarOp::Add ? -channels->values : 1 / channels->values;
    return WithConstant{operands[0], *channels};
  }
  const auto channels = value.is(op) ? as_channels(operands[0]) : std::nullopt;
  return channels ? std::optional(WithConstant{operands[1], *channels}) : std::nullopt;
}

class ScaleFolder {
 public:
  explicit ScaleFolder(const Site& site) : site_(site) {}

  Value fold() {
    if (const auto* contraction = site_.node.as<Contract>()) return fold_input_side(*contraction);
    const auto scale = split(ScalarOp::Mul, site_.node, site_.operands);
    const auto shift = split(ScalarOp::Add, site_.node, site_.operands);
    if (scale ? !is_mild_scale(scale->constant) : !shift || !within(shift->constant, 0, kLargestMovedShift))
      return {};
    const Value x = scale ? scale->x : shift->x;
    const std::optional<Layer> layer = layer_behind(x);
    if (!layer) return {};
    const Value folded = scale ? scaled(*layer, scale->constant) : shifted(*layer, shift->constant);
    return folded ? reshape(folded, x.shape()) : folded;
  }

 private:
  struct Layer {
    Value product;
    std::optional<Channels> bias;
  };

  bool exclusive(Value value) const { return !site_.shared.contains(value); }

  Value behind_reshape(Value value) const {
    return value.as<Reshape>() && exclusive(value) ? value.operand(0) : value;
  }

  std::optional<WithConstant> peel(ScalarOp op, Value value) const {
    return exclusive(value) ? split(op, *value.node, value.node->operands) : std::nullopt;
  }

  std::optional<Layer> layer_behind(Value value) const {
    Layer layer{behind_reshape(value), std::nullopt};
    if (const auto biased = peel(ScalarOp::Add, layer.product)) {
      if (!within(biased->constant, 0, kLargestMovedShift)) return std::nullopt;
      layer = {behind_reshape(biased->x), biased->constant};
    }
    const bool foldable = layer.product.as<Contract>() && exclusive(layer.product) &&
                          has_trained_weights(layer.product.node->operands);
    return foldable ? std::optional(layer) : std::nullopt;
  }

  // The operand that holds weights which no other layer uses, since scaling shared ones would store them
  // twice.
  std::optional<int> weights_side(const Values& operands) const {
    for (const int side : {1, 0}) {
      if (operands[side].as<Constant>() && exclusive(operands[side])) return side;
    }
    return std::nullopt;
  }

  static Value contraction(const Contract& op, const Values& operands) {
    return contract(operands[0], op.labels[0], operands[1], op.labels[1], axis_range(0, op.rank));
  }

  Value scaled(const Layer& layer, const Channels& scale) const {
    const Contract& op = *layer.product.as<Contract>();
    Values operands = layer.product.node->operands;
    const std::optional<int> side = weights_side(operands);
    const Value factors = aligned(scale, layer.product.shape());
    const Value bias = layer.bias ? aligned(*layer.bias, layer.product.shape()) : Value{};
    if (!side || !factors || (layer.bias && !bias)) return {};
    const Value per_weight = relabelled(factors, axis_range(0, op.rank), op.labels[*side]);
    if (!per_weight) return {};
    operands[*side] = scaled_weights(operands[*side], per_weight, 1);
    if (!operands[*side]) return {};
    return bias ? contraction(op, operands) + bias * factors : contraction(op, operands);
  }

  static Value shifted(const Layer& layer, const Channels& shift) {
    if (!layer.bias) return {};
    const Value first = aligned(*layer.bias, layer.product.shape());
    const Value second = aligned(shift, layer.product.shape());
    return first && second && first.shape() == second.shape() ? layer.product + (first + second) : Value{};
  }

  Value fold_input_side(const Contract& op) const {
    const std::optional<int> side = weights_side(site_.operands);
    if (!side) return {};
    const Value input = site_.operands[1 - *side];
    const Value weights = site_.operands[*side];
    const auto per_weight = [&](const Channels& channels) {
      const Value along_input = aligned(channels, input.shape());
      return along_input ? relabelled(along_input, op.labels[1 - *side], op.labels[*side]) : along_input;
    };
    const auto shift = peel(ScalarOp::Add, behind_reshape(input));
    const auto scale = peel(ScalarOp::Mul, behind_reshape(shift ? shift->x : input));
    if (!scale || !within(scale->constant, 1 / kLargestScale, 1) || !has_trained_weights(site_.operands) ||
        (shift && !within(shift->constant, 0, kLargestInputShift)))
      return {};
    const Value factors = per_weight(scale->constant);
    const Value offsets = shift ? per_weight(shift->constant) : Value{};
    const Axes& labels = op.labels[*side];
    const bool sums_input_alone = std::ranges::any_of(op.labels[1 - *side], [&](int label) {
      return label >= op.rank && std::ranges::find(labels, label) == labels.end();
    });
    if (!factors || (shift && (!offsets || sums_input_alone))) return {};

    Values operands(2);
    operands[*side] = scaled_weights(weights, factors, HUGE_VAL);
    if (!operands[*side] || (shift && !all_within(constant_of(weights), kLargestRegroupedWeight))) return {};
    operands[1 - *side] = reshape(scale->x, input.shape());
    if (!shift) return contraction(op, operands);
    Axes kept = labels;
    std::erase_if(kept, [&](int label) { return label >= op.rank; });
    const Value bias = contract(weights, labels, broadcast_to(offsets, weights.shape()), labels, kept);
    return contraction(op, operands) + relabelled(bias, kept, axis_range(0, op.rank));
  }

  const Site& site_;
};

}  // namespace

Graph fold_scales(const Graph& graph) {
  const AheadOfSteps exact(graph);
  return rewrite(graph, [&](const Site& site) {
    return exact.contains({&site.node}) ? Value{} : ScaleFolder(site).fold();
  });
}

}  // namespace ingot
