// A softmax is exp(x - max(x)) times the reciprocal of its sum. Attention has far more of those weights than
// results, so the results are scaled instead.
#include <ranges>

#include "ir/exactness.h"
#include "ir/fold.h"
#include "ir/ops.h"
#include "passes/passes.h"

namespace ingot {
namespace {

constexpr double kLargestRootOfWidth = 1024;

// The reduction of x along one axis, if `spread` repeats its results, or their reciprocals, along that axis.
Value reduction_in(Value spread, ScalarOp op, Value x, bool is_inverted) {
  Value kept = spread.before<View>();
  if (is_inverted && !(kept.is(ScalarOp::Div) && is_number(kept.operand(0), 1))) return {};
  const Value total = (is_inverted ? kept.operand(1) : kept).before<Reshape>();
  const auto* reduction = total.as<Reduce>();
  if (!reduction || reduction->op != op || reduction->axes.size() != 1 || total.operand(0) != x) return {};
  const Value own = expand_dims(total, reduction->axes[0]);
  return spread == broadcast_to(is_inverted ? 1 / own : own, x.shape()) ? total : Value{};
}

// The maximum, if the value is x - max(x).
Value subtracted_maximum(Value value) {
  return value.is(ScalarOp::Sub) ? reduction_in(value.operand(1), ScalarOp::Max, value.operand(0), false)
                                 : Value{};
}

// What a choice gives unless it is NaN, if that then becomes 0. PyTorch guards rows that are all masked so.
Value unless_nan(Value choice) {
  if (!choice.is(ScalarOp::Select) || !is_number(choice.operand(1), 0)) return {};
  const Value x = choice.operand(2);
  return choice.operand(0) == ~equal(x, x) ? x : Value{};
}

// As attention divides its scores by the root of a width.
Value scale_scores(Value scores, Value divisor) {
  const std::optional<double> number = known_number(divisor);
  const auto is_constant = [](Value factor) { return factor.before<View>().as<Constant>() != nullptr; };
  if (!number || !is_float(scores.dtype()) || !scores.as<Contract>() ||
      std::ranges::any_of(scores.node->operands, is_constant))
    return {};
  return *number >= 1 && *number <= kLargestRootOfWidth ? scores * (1 / *number) : Value{};
}

Value scale_results(const Contract& op, Value probabilities, Value values) {
  const Value guarded = unless_nan(probabilities);
  const Value product = guarded ? guarded : probabilities;
  if (!product.is(ScalarOp::Mul) || !product.operand(0).is(ScalarOp::Exp)) return {};
  Value weights = product.operand(0);
  const Value total = reduction_in(product.operand(1), ScalarOp::Add, weights, true);
  const Value bounded = weights.operand(0);
  const Value greatest = bounded.is(ScalarOp::Min) ? subtracted_maximum(bounded.operand(0)) : Value{};
  if (!total || !greatest || total.as<Reduce>()->axes != greatest.as<Reduce>()->axes) return {};

  // The other axes must lead the result, in their order, and be followed by fewer results than weights.
  const int keys = total.as<Reduce>()->axes[0];
  Axes rows = op.labels[0];
  rows.erase(rows.begin() + keys);
  const Shape extents = op.label_extents(weights.shape(), values.shape());
  if (op.labels[0][keys] < op.rank || rows != axis_range(0, total.rank()) || total.rank() + 1 != op.rank ||
      estimate(extents[total.rank()]) > estimate(weights.dim(keys)))
    return {};

  // A row has NaN throughout if its maximum is not finite, and otherwise nowhere.
  if (guarded) weights = select(expand_dims(abs(greatest) < HUGE_VAL, keys), weights, 0);
  // Without keys the total and the results are 0. Any other total is at least 1.
  const auto is_empty_too = [&](const Dim& size) { return surely_at_most(size, weights.dim(keys)); };
  const bool has_keys = weights.dim(keys).least() > 0 || std::ranges::any_of(total.shape(), is_empty_too);
  const Value divisor = guarded || !has_keys ? maximum(sum(weights, {keys}), 1) : total;
  return contract(weights, op.labels[0], values, op.labels[1], axis_range(0, op.rank)) *
         expand_dims(1 / divisor, -1);
}

// The operands of maxima, and what masks and biases are applied to on the way there.
std::unordered_set<const Node*> ahead_of_maxima(const Graph& graph) {
  std::unordered_set<const Node*> found;
  for (const Node& node : graph.nodes | std::views::reverse) {
    const Value value{&node};
    const bool is_maximum = value.as<Reduce>() && value.as<Reduce>()->op == ScalarOp::Max;
    if (!is_maximum && !(found.contains(&node) && (value.is(ScalarOp::Add) || value.is(ScalarOp::Select))))
      continue;
    for (const Value operand : node.operands) found.insert(operand.node);
  }
  return found;
}

}  // namespace

Graph simplify_softmax(const Graph& graph) {
  const AheadOfSteps exact(graph);
  const std::unordered_set<const Node*> in_softmax = ahead_of_maxima(graph);
  return rewrite(graph, [&](const Site& site) -> Value {
    // Stating the bound lets exp do without half of its cases.
    if (site.is(ScalarOp::Exp) && subtracted_maximum(site.operands[0]))
      return exp(minimum(site.operands[0], 0));
    if (exact.contains({&site.node})) return {};
    if (site.is(ScalarOp::Div) && in_softmax.contains(&site.node))
      return scale_scores(site.operands[0], site.operands[1]);
    const auto* op = site.node.as<Contract>();
    if (!op || site.shared.contains(site.operands[0])) return {};
    return scale_results(*op, site.operands[0], site.operands[1]);
  });
}

}  // namespace ingot
