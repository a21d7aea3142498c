#include "ir/fold.h"

#include <algorithm>

#include "ir/allowance.h"
#include "ir/builder.h"
#include "ir/deferred_fold.h"
#include "ir/ops.h"

namespace ingot {
namespace {

// Folding must not turn a few bytes of model into megabytes of object, or into minutes of work.
constexpr int64_t kFreeElements = 4096;
constexpr int64_t kFreeWork = int64_t{1} << 26;
// The evaluator's sums run in one block, so longer ones are taken in float64.
constexpr int64_t kLongestNarrowSum = 64;

Value rebuilt(const Primitive& primitive, const Values& operands) {
  return Builder::current().add(primitive, operands);
}

Shape without_ones(Shape shape) {
  std::erase(shape, Dim(1));
  return shape;
}

// The View that equals a Reshape which only adds and drops axes of size 1.
std::optional<View> as_view(const Shape& from, const Shape& to) {
  if (without_ones(from) != without_ones(to)) return std::nullopt;
  View view{.axes = {}, .starts = std::vector<Dim>(from.size())};
  int source = 0;
  for (const Dim& extent : to) {
    while (extent != 1 && from[source] == 1) ++source;
    view.axes.push_back({extent, extent == 1 ? View::kRepeat : source++});
  }
  return view;
}

View compose(const View& outer, const View& inner) {
  View result{outer.axes, inner.starts};
  for (size_t axis = 0; axis < inner.axes.size(); ++axis) {
    const View::Axis& through = inner.axes[axis];
    if (through.source != View::kRepeat) result.starts[through.source] += outer.starts[axis] * through.step;
  }
  for (View::Axis& axis : result.axes) {
    if (axis.source == View::kRepeat) continue;
    axis.step *= inner.axes[axis.source].step;
    axis.source = inner.axes[axis.source].source;
  }
  return result;
}

bool keeps_order(const View& view, const Shape& from) { return as_view(from, view.shape()) == view; }

Value fold_reshape(Value operand, const Shape& shape) {
  if (operand.shape() == shape) return operand;
  if (operand.as<Reshape>()) return rebuilt(Reshape{shape}, {operand.operand(0)});
  if (const View* inner = operand.as<View>()) {
    const Value source = operand.operand(0);
    if (const auto view = as_view(operand.shape(), shape)) return rebuilt(compose(*view, *inner), {source});
    if (product(source.shape()) == 1) return broadcast_to(reshape(source, {}), shape);
  }
  return {};
}

// A slice that is exactly one of the joined parts.
Value part_of_concat(const View& view, Value whole) {
  const int axis = whole.as<Concat>()->axis;
  Dim low = view.starts[axis];
  Dim high = low;
  for (const View::Axis& a : view.axes) {
    if (a.source == axis) (a.step < 0 ? low : high) += (a.extent - 1) * a.step;
  }
  Dim start;
  for (const Value piece : whole.node->operands) {
    if (surely_at_most(start, low) && surely_at_most(high + 1, start + piece.dim(axis))) {
      View inner = view;
      inner.starts[axis] += -start;
      return rebuilt(inner, {piece});
    }
    start += piece.dim(axis);
  }
  return {};
}

Value fold_view(const View& view, Value operand) {
  View tidy = view;
  bool changed = false;
  for (View::Axis& axis : tidy.axes) {
    const bool moves = axis.source != View::kRepeat && axis.extent != 1 && axis.step != 0;
    changed |= !moves && (axis.source != View::kRepeat || axis.step != 1);
    if (!moves) axis = {axis.extent};
  }
  if (changed) return rebuilt(tidy, {operand});
  if (keeps_order(view, operand.shape())) return rebuilt(Reshape{view.shape()}, {operand});
  if (const View* inner = operand.as<View>()) return rebuilt(compose(view, *inner), {operand.operand(0)});
  if (operand.as<Reshape>()) {
    const Value source = operand.operand(0);
    if (const auto inner = as_view(source.shape(), operand.shape()))
      return rebuilt(compose(view, *inner), {source});
  }
  return operand.as<Concat>() ? part_of_concat(view, operand) : Value{};
}

Value fold_concat(const Concat& concat, const Values& operands) {
  Values pieces = operands;
  std::erase_if(pieces, [&](Value piece) { return piece.dim(concat.axis) == 0; });
  if (pieces.size() == 1) return pieces[0];
  return pieces.size() < operands.size() ? rebuilt(concat, pieces) : Value{};
}

// Computes before broadcasting along the axes on which no operand varies.
Value hoist_above_broadcast(const Elementwise& op, const Values& operands, const Shape& shape) {
  View narrowed = View::identity(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool repeated = std::ranges::all_of(operands, [&](Value operand) {
      return operand.as<View>() && operand.as<View>()->axes[axis].source == View::kRepeat;
    });
    if (repeated) narrowed.axes[axis].extent = 1;
  }
  if (narrowed.shape() == shape) return {};
  Values smaller;
  for (const Value operand : operands) smaller.push_back(rebuilt(narrowed, {operand}));
  return broadcast_to(rebuilt(op, smaller), shape);
}

Value fold_elementwise(const Elementwise& op, const Values& operands, const Type& type) {
  const bool converts = op.op == ScalarOp::Cast || op.op == ScalarOp::Bitcast;
  if (converts && op.from == op.to) return operands[0];
  if (op.op == ScalarOp::Select) {
    if (const auto condition = known_splat(operands[0])) return operands[condition->integer(0) ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  }
  if (type.dtype == DType::Bool && (op.op == ScalarOp::And || op.op == ScalarOp::Or)) {
    for (const int side : {0, 1}) {
      const auto known = known_splat(operands[side]);
      if (known) return operands[(known->integer(0) != 0) == (op.op == ScalarOp::And) ? 1 - side : side];
    }
  }
  return hoist_above_broadcast(op, operands, type.shape);
}

Value fold_structure(const Primitive& primitive, const Values& operands, const Type& type) {
  if (std::holds_alternative<Reshape>(primitive)) return fold_reshape(operands[0], type.shape);
  if (const auto* view = std::get_if<View>(&primitive)) return fold_view(*view, operands[0]);
  if (const auto* concat = std::get_if<Concat>(&primitive)) return fold_concat(*concat, operands);
  if (const auto* op = std::get_if<Elementwise>(&primitive)) return fold_elementwise(*op, operands, type);
  if (std::holds_alternative<Check>(primitive)) {
    const auto holds = known_splat(operands[0]);
    return holds && holds->integer(0) ? operands[0] : Value{};
  }
  if (std::holds_alternative<Reduce>(primitive) &&
      without_ones(operands[0].shape()) == without_ones(type.shape)) {
    return reshape(operands[0], type.shape);
  }
  return {};
}

// Kernels never see a tensor that is always empty.
Value fold_empty(const Primitive& primitive, const Values& operands, const Type& type) {
  if (product(type.shape) == 0) {
    const bool canonical =
        std::holds_alternative<View>(primitive) && operands[0].as<Constant>() && operands[0].rank() == 0;
    return canonical ? Value{} : zeros(type);
  }
  if (std::ranges::none_of(operands, [](Value operand) { return product(operand.shape()) == 0; })) return {};
  if (const auto* reduce = std::get_if<Reduce>(&primitive)) {
    return broadcast_to(constant(identity_of(reduce->op, type.dtype)), type.shape);
  }
  if (std::holds_alternative<Scatter>(primitive)) return operands[0];
  return std::holds_alternative<Concat>(primitive) ? Value{} : zeros(type);
}

bool is_long_sum(const Primitive& primitive, const Values& operands, const Type& type) {
  const auto* reduce = std::get_if<Reduce>(&primitive);
  const auto* contract = std::get_if<Contract>(&primitive);
  if (type.dtype != DType::F32 || (!contract && (!reduce || reduce->op != ScalarOp::Add))) return false;
  const Shape terms =
      contract ? contract->label_extents(operands[0].shape(), operands[1].shape()) : operands[0].shape();
  return product(terms).value() / kLongestNarrowSum > product(type.shape).value();
}

// A scale for each block of weights is repeated by a view, reshaped, and perhaps cut to their length.
Value behind_repeats(Value value) {
  const Value merged = value.before<View>();
  const bool is_plain = merged.as<Reshape>() && is_static(merged.shape()) &&
                        (merged == value || is_static(value.as<View>()->starts));
  return is_plain && product(merged.shape()).value() <= 2 * product(value.shape()).value() ? merged.operand(0)
                                                                                           : value;
}

// A constant, behind any views and reshapes.
Tensor spelt_out(Value value) {
  if (const auto* constant = value.as<Constant>()) return constant->value;
  const std::vector<Tensor> source{spelt_out(value.operand(0))};
  const Extents shape = extents_of(value.shape());
  if (auto deferred = deferred_result(value.node->primitive, source, value.dtype(), shape)) return *deferred;
  return evaluate(value.node->primitive, source, value.dtype(), shape);
}

Value fold_constants(const Primitive& primitive, const Values& operands, const Type& type) {
  if (!is_static(type.shape)) return {};
  const auto* view = std::get_if<View>(&primitive);
  if (view && (view->repeats() || !is_static(view->starts))) return {};
  if (const auto* sizes = std::get_if<Sizes>(&primitive); sizes && !is_static(sizes->elements)) return {};

  int64_t stored = 0;
  int64_t work = 0;
  for (const Value operand : operands) {
    const Value source = std::holds_alternative<Elementwise>(primitive) ? behind_repeats(operand) : operand;
    const std::optional<Tensor> known = known_tensor(source);
    const bool only_picks = view || std::holds_alternative<Gather>(primitive) ||
                            (std::holds_alternative<Reshape>(primitive) && known && known->is_dense());
    if (!known || (known->is_outsized() && !only_picks)) return {};
    stored += product(source.before<View>().shape()).value();
    work += product(operand.shape()).value();
  }
  if (const auto* contract = std::get_if<Contract>(&primitive)) {
    work = product(contract->label_extents(operands[0].shape(), operands[1].shape())).value() / 16;
  }
  if (const auto* forest = std::get_if<Forest>(&primitive))
    work = type.shape[0].value() * std::ssize(forest->trees->trees) * (forest->trees->depth() + 1);
  // Padding and chunking a weight are worth a moderate growth.
  if (product(type.shape).value() > std::max(kFreeElements, 4 * stored) ||
      work > std::max(kFreeWork, 4 * stored))
    return {};
  // For the others, the result's size tells the work.
  if (std::holds_alternative<Contract>(primitive) || std::holds_alternative<Reduce>(primitive) ||
      std::holds_alternative<TopK>(primitive) || std::holds_alternative<Scatter>(primitive))
    Allowance::spend(work);
  std::vector<Tensor> tensors;
  for (const Value operand : operands) tensors.push_back(spelt_out(operand));
  if (const auto deferred = deferred_result(primitive, tensors, type.dtype, extents_of(type.shape)))
    return constant(*deferred);
  bool failed = false;
  const DType working = is_long_sum(primitive, operands, type) ? DType::F64 : type.dtype;
  const Tensor result = evaluate(primitive, {tensors, working, extents_of(type.shape), {}, failed});
  return failed ? Value{} : constant(working == type.dtype ? result : result.cast(type.dtype));
}

}  // namespace

Value fold(const Primitive& primitive, const Values& operands, const Type& type) {
  if (std::holds_alternative<Constant>(primitive) || std::holds_alternative<Measure>(primitive) ||
      type.dtype == DType::String)
    return {};
  // An empty operand does not make a procedure's result zero.
  if (std::holds_alternative<Procedure>(primitive) && product(type.shape) != 0)
    return fold_constants(primitive, operands, type);
  for (const auto rule : {fold_empty, fold_structure, fold_constants, fold_sizes}) {
    if (const Value folded = rule(primitive, operands, type)) return folded;
  }
  return {};
}

std::optional<Tensor> known_tensor(Value value) {
  if (const auto* constant = value.as<Constant>()) return constant->value;
  const View* view = value.as<View>();
  if (!view || !value.operand(0).as<Constant>() || !is_static(value.shape()) || !is_static(view->starts))
    return std::nullopt;
  return evaluate(*view, {value.operand(0).as<Constant>()->value}, value.dtype(), extents_of(value.shape()));
}

std::optional<double> known_number(Value value) {
  const std::optional<Tensor> splat = known_splat(value);
  return splat ? std::optional(splat->real(0)) : std::nullopt;
}

bool is_number(Value value, double number) {
  const std::optional<double> known = known_number(value);
  return known && *known == number && std::signbit(*known) == std::signbit(number);
}

std::optional<Tensor> known_splat(Value value) {
  const auto* constant = value.before<View>().as<Constant>();
  if (!constant || constant->value.size() != 1) return std::nullopt;
  return constant->value.reshaped({});
}

}  // namespace ingot
