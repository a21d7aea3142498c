#include <cmath>

#include "ir/fold.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace ingot {
namespace {

Value simplify_power(Value x, Value exponent) {
  if (is_number(exponent, 1)) return x;
  if (is_number(exponent, 2)) return x * x;
  if (is_number(exponent, 3)) return x * x * x;
  if (!is_float(x.dtype())) return {};
  if (is_number(exponent, -1)) return 1 / x;
  // Unlike sqrt, pow gives +0 for -0 and +infinity for -infinity.
  const auto root = [&] { return select(equal(x, -HUGE_VAL), HUGE_VAL, abs(sqrt(x))); };
  if (is_number(exponent, 0.5)) return root();
  if (is_number(exponent, -0.5)) return 1 / root();
  return {};
}

// Only a power of two has an exact reciprocal; any other would move results across floor and round.
Value simplify_division(Value x, Value divisor) {
  if (is_number(divisor, 1)) return x;
  const std::optional<double> number = known_number(divisor);
  int exponent = 0;
  const bool exact = number && is_float(x.dtype()) && std::fabs(std::frexp(*number, &exponent)) == 0.5;
  return exact && std::abs(exponent) < 100 ? x * (1 / *number) : Value{};
}

Value simplify_cast(Value x, DType to) {
  if (!x.is(ScalarOp::Cast)) return {};
  const DType from = x.operand(0).dtype();
  const bool widened = (is_float(from) && is_float(x.dtype())) || (is_integer(from) && is_integer(x.dtype()));
  return from == to && widened && size_of(from) < size_of(x.dtype()) ? x.operand(0) : Value{};
}

// What is rectified, if the value is max(x, 0).
Value rectified(Value value) {
  return value.is(ScalarOp::Max) && is_number(value.operand(1), 0) ? value.operand(0) : Value{};
}

// Keras spells PReLU as max(x, 0) + c * max(-x, 0). Within that sum, the sign can move into the constant.
Value simplify_leaky_sum(Value above, Value below) {
  const Value x = rectified(above);
  for (int side = 0; side < 2 && x && is_float(x.dtype()) && below.is(ScalarOp::Mul); ++side) {
    const Value slope = below.operand(side);
    const Value negated = rectified(below.operand(1 - side));
    if (negated && negated.is(ScalarOp::Neg) && negated.operand(0) == x &&
        slope.before<View>().as<Constant>())
      return above + -slope * minimum(x, 0);
  }
  return {};
}

Value simplify_node(const Site& site) {
  // Keras makes a recurrent layer's first state this way.
  if (const auto* total = site.node.as<Reduce>();
      total && total->op == ScalarOp::Add && is_number(site.operands[0], 0))
    return zeros(site.node.types[0]);
  const auto* op = site.node.as<Elementwise>();
  if (!op) return {};
  const Value a = site.operands.front();
  const Value b = site.operands.back();
  // Adding +0 is not neutral for floats: it turns -0 into +0.
  const double neutral = is_float(a.dtype()) ? -0.0 : 0.0;
  switch (op->op) {
    case ScalarOp::Add:
      return is_number(a, neutral) ? b : is_number(b, neutral) ? a : simplify_leaky_sum(a, b);
    case ScalarOp::Sub: return is_number(b, 0) ? a : Value{};
    case ScalarOp::Mul: return is_number(a, 1) ? b : is_number(b, 1) ? a : Value{};
    case ScalarOp::Div: return simplify_division(a, b);
    case ScalarOp::Pow: return simplify_power(a, b);
    case ScalarOp::Neg:
    case ScalarOp::Not: return a.is(op->op) ? a.operand(0) : Value{};
    case ScalarOp::Cast: return simplify_cast(a, op->to);
    default: return {};
  }
}

}  // namespace

Graph simplify(const Graph& graph) { return rewrite(graph, simplify_node); }

}  // namespace ingot
