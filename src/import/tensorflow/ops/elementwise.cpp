#include "import/tensorflow/op_table.h"
#include "ir/equal_sizes.h"
#include "ops/checks.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

Op unary(std::string_view names, Value (*function)(Value), Handling handling = Handling::Computes) {
  return {names, [function](const Call& c) { return function(c[0]); }, handling};
}

Op binary(std::string_view names, Value (*function)(Value, Value), Handling handling = Handling::Computes) {
  return {names, [function](const Call& c) { return function(c[0], c[1]); }, handling};
}

Op scalar_op(std::string_view names, ScalarOp op, Handling handling = Handling::Computes) {
  const auto lower = [op](const Call& c) {
    require(std::ssize(c.inputs) == info_of(op).arity, "the op takes {} inputs, not {}", info_of(op).arity,
            c.size());
    return elementwise(op, c.tensors());
  };
  return {names, lower, handling};
}

// What XLA gives for an integer that is divided by zero.
Value all_ones(Value dividend) { return ~zeros(dividend.type()); }
Value all_ones_floored(Value dividend) { return all_ones(dividend) - cast(dividend < 0, dividend.dtype()); }
Value unchanged(Value dividend) { return dividend; }

Op division(std::string_view names, Value (*function)(Value, Value), Value (*by_zero_in_xla)(Value)) {
  const auto lower = [=](const Call& c) {
    const Value result = function(c[0], checked_divisor(c[0], c[1]));
    if (!c.session.as_xla || !is_integer(result.dtype())) return result;
    return select(equal(c[1], 0), by_zero_in_xla(c[0]), result);
  };
  return {names, lower};
}

Value raise_to_power(const Call& c) {
  const Value result = power(c[0], checked_exponent(c[0], c[1]));
  if (!c.session.as_xla || !is_signed(result.dtype())) return result;
  return select((c[1] < 0) & equal(c[0], -1), 0, result);
}

Datum add(const Call& c) {
  require(c.size() == 2, "the op takes 2 inputs, not {}", c.size());
  return is_text(c.input(0)) ? Datum(joined_elementwise({c.texts_at(0), c.texts_at(1)}, ""))
                             : Datum(c[0] + c[1]);
}

Value compare_equal(const Call& c) {
  if (is_text(c.input(0))) return equal(c.texts_at(0), c.texts_at(1));
  const Value a = c[0];
  const Value b = c[1];
  if (c.flag("incompatible_shape_error", true)) return equal(a, b);
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a.dim(axis) != b.dim(axis) && a.dim(axis).value() != 1 && b.dim(axis).value() != 1)
      return integer_scalar(DType::Bool, 0);
  }
  return equal(a, b);
}

// Clears the bits that a narrower float type would round away.
Value without_low_bits(Value x, DType narrower) {
  if (!is_float(x.dtype()) || !is_float(narrower) || size_of(narrower) >= size_of(x.dtype())) return x;
  const int64_t mask = -(int64_t{1} << (fraction_bits(x.dtype()) - fraction_bits(narrower)));
  return select(is_nan(x), x, bitcast(bitcast(x, signed_of_size(size_of(x.dtype()))) & mask, x.dtype()));
}

Datum convert(const Call& c) {
  const Datum x = c.resolved(0);
  const auto* z = std::get_if<Complex>(&x);
  const Value re = z ? z->re : c[0];
  const auto to = [&](Value v, DType dtype) {
    if (c.flag("Truncate")) v = without_low_bits(v, dtype);
    return c.session.as_xla ? saturating_cast(v, dtype) : cast(v, dtype);
  };
  if (const auto dtype = c.element_type("DstT").complex_part())
    return Complex{to(re, *dtype), z ? to(z->im, *dtype) : zeros({*dtype, re.shape()})};
  return to(re, c.dtype("DstT"));
}

Value select_rows(const Call& c) {
  const Value condition = c[0];
  const int missing = std::max(c[1].rank() - condition.rank(), 0);
  // It does not broadcast, so a size that is measured on one side alone need not be in the result.
  Values sides{c[1], c[2]};
  for (int axis = 0; axis < condition.rank(); ++axis) {
    for (Value& side : sides) {
      if (is_measured(side.dim(axis)))
        side = with_size(side, axis, condition.dim(axis), "the condition does not fit the values");
    }
  }
  return select(with_trailing_axes(condition, missing), sides[0], sides[1]);
}

Value add_all(const Call& c) {
  Value total = c[0];
  for (const Value term : c.tensors(1)) total = total + term;
  return total;
}

Value cross(Value a, Value b) {
  require_equal(a.dim(-1), 3, "a cross product needs vectors of three elements");
  const auto term = [&](int i, int j) {
    return take(a, -1, i) * take(b, -1, j) - take(a, -1, j) * take(b, -1, i);
  };
  return stack({term(1, 2), term(2, 0), term(0, 1)}, -1);
}

}  // namespace

Ops elementwise_ops() {
  using enum Handling;
  return {
      {"Add AddV2", add, Linear},
      scalar_op("Sub", ScalarOp::Sub, Linear),
      scalar_op("Neg", ScalarOp::Neg, Linear),
      scalar_op("Mul", ScalarOp::Mul),
      scalar_op("Maximum", ScalarOp::Max),
      scalar_op("Minimum", ScalarOp::Min),
      scalar_op("Abs", ScalarOp::Abs),
      scalar_op("BitwiseAnd LogicalAnd", ScalarOp::And),
      scalar_op("BitwiseOr LogicalOr", ScalarOp::Or),
      scalar_op("BitwiseXor", ScalarOp::Xor),
      scalar_op("Invert LogicalNot", ScalarOp::Not),
      scalar_op("LeftShift", ScalarOp::ShiftLeft),
      scalar_op("RightShift", ScalarOp::ShiftRight),
      scalar_op("Floor", ScalarOp::Floor),
      scalar_op("Rint Round", ScalarOp::RoundEven),
      scalar_op("Sqrt", ScalarOp::Sqrt),
      scalar_op("Exp", ScalarOp::Exp),
      scalar_op("Expm1", ScalarOp::Expm1),
      scalar_op("Log", ScalarOp::Log),
      scalar_op("Log1p", ScalarOp::Log1p),
      scalar_op("Tanh", ScalarOp::Tanh),
      scalar_op("Sigmoid", ScalarOp::Sigmoid),
      scalar_op("Erf", ScalarOp::Erf),
      scalar_op("Erfc", ScalarOp::Erfc),
      scalar_op("Lgamma", ScalarOp::Lgamma),
      scalar_op("Sin", ScalarOp::Sin),
      scalar_op("Cos", ScalarOp::Cos),
      scalar_op("Tan", ScalarOp::Tan),
      scalar_op("Atan2", ScalarOp::Atan2),
      scalar_op("Less", ScalarOp::Less),
      scalar_op("LessEqual", ScalarOp::LessEqual),
      scalar_op("SelectV2", ScalarOp::Select, Moves),
      unary("Acos", acos),
      unary("Acosh", acosh),
      unary("Asin", asin),
      unary("Asinh", asinh),
      unary("Atan", atan),
      unary("Atanh", atanh),
      unary("Ceil", ceil),
      unary("Cosh", cosh),
      unary("IsFinite", is_finite),
      unary("IsInf", is_inf),
      unary("IsNan", is_nan),
      unary("Relu", relu),
      unary("Rsqrt", rsqrt),
      unary("Sign", sign),
      unary("Sinh", sinh),
      unary("Softplus", softplus),
      unary("Softsign", softsign),
      unary("Square", square),
      unary("Elu", [](Value x) { return elu(x); }),
      unary("Selu", [](Value x) { return selu(x); }),
      unary("Relu6", [](Value x) { return minimum(relu(x), 6); }),
      unary("Inv Reciprocal", [](Value x) { return 1 / x; }),
      unary("PopulationCount", [](Value x) { return cast(elementwise(ScalarOp::PopCount, {x}), DType::U8); }),
      binary("Cross", cross),
      division(
          "Div RealDiv", [](Value a, Value b) { return a / b; }, all_ones),
      division("FloorDiv", floor_divide, all_ones_floored),
      division("FloorMod", floor_modulo, unchanged),
      division(
          "Mod TruncateMod", [](Value a, Value b) { return a % b; }, unchanged),
      division(
          "TruncateDiv", [](Value a, Value b) { return is_float(a.dtype()) ? trunc(a / b) : a / b; },
          all_ones),
      binary("Greater", [](Value a, Value b) { return a > b; }),
      binary("GreaterEqual", [](Value a, Value b) { return a >= b; }),
      binary("SquaredDifference", [](Value a, Value b) { return square(a - b); }),
      binary("DivNoNan", [](Value a, Value b) { return select(equal(b, 0), 0, a / b); }),
      binary("MulNoNan", [](Value a, Value b) { return select(equal(b, 0), 0, a * b); }),
      binary("Xdivy", [](Value a, Value b) { return select(equal(a, 0), 0, a / b); }),
      binary("Xlogy", [](Value a, Value b) { return select(equal(a, 0), 0, a * log(b)); }),
      binary("Xlog1py", [](Value a, Value b) { return select(equal(a, 0), 0, a * log1p(b)); }),
      {"AddN", add_all, Linear},
      {"ApproximateEqual: tolerance",
       [](const Call& c) { return abs(c[0] - c[1]) < c.real("tolerance", 1e-5F); }},
      {"Bitcast: type", [](const Call& c) { return reinterpret(c[0], c.dtype("type")); }, Plain},
      {"Cast: Truncate", convert, Plain},
      {"ClipByValue", [](const Call& c) { return clip(c[0], c[1], c[2]); }},
      {"Equal: incompatible_shape_error", compare_equal},
      {"NotEqual: incompatible_shape_error", [](const Call& c) { return ~compare_equal(c); }},
      {"LeakyRelu: alpha", [](const Call& c) { return leaky_relu(c[0], c.real("alpha", 0.2F)); }},
      {"Pow", raise_to_power},
      {"Select", select_rows, Moves},
  };
}

}  // namespace ingot::tensorflow
