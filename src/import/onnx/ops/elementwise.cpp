#include <cfloat>
#include <cmath>

#include "import/onnx/op_table.h"
#include "ops/checks.h"
#include "ops/maths.h"

namespace ingot::onnx {
namespace {

Op unary(std::string_view name, Value (*function)(Value), Takes takes = Takes::Floats) {
  return {name, takes, [=](const Call& c) { return function(c[0]); }};
}

Op binary(std::string_view name, ScalarOp op) {
  return {name, Takes::Numbers, [=](const Call& c) { return elementwise(op, c[0], c[1]); }};
}

Value combine_all(ScalarOp op, const Call& c) {
  Value total = c[0];
  for (const Value operand : c.tensors(1)) total = elementwise(op, total, operand);
  return total;
}

Value lower_pow(const Call& c) {
  const DType base = c[0].dtype(), exponent = c[1].dtype();
  if (is_float(base) && is_integer(exponent)) {
    // A large odd exponent would be rounded to an even one.
    const Value result = power(c[0], cast(c[1], base));
    return select(equal(c[1] & 1, 0), result, copy_sign(result, c[0]));
  }
  if (base == exponent || (is_float(base) && exponent != DType::F64)) return power(c[0], cast(c[1], base));
  const DType common = is_float(exponent) ? DType::F64 : DType::I64;
  return cast(power(cast(c[0], common), cast(c[1], common)), base);
}

Value lower_mod(const Call& c) {
  const Value divisor = checked_divisor(c[0], c[1]);
  if (c.flag("fmod")) return c[0] % divisor;
  const Value remainder = floor_modulo(c[0], divisor);
  return is_float(c[0].dtype()) ? copy_sign(remainder, c[1]) : remainder;
}

// A count that is negative, or the type's width or more, shifts every bit out.
Value lower_bit_shift(const Call& c) {
  const bool left = c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const DType dtype = c[0].dtype();
  require(c.has_attribute("direction") && is_integer(dtype), "the op needs a direction and integers");
  const Value fits = (c[1] >= 0) & (c[1] < bits_of(dtype));
  if (!left && is_signed(dtype)) return c[0] >> select(fits, c[1], bits_of(dtype) - 1);
  return select(fits, left ? c[0] << c[1] : c[0] >> c[1], 0);
}

Value lower_bit_cast(const Call& c) {
  const DType from = c[0].dtype(), to = c.dtype("to");
  require(size_of(from) == size_of(to), "{} and {} differ in width", from, to);
  return from == to || from == DType::Bool || to == DType::Bool ? cast(c[0], to) : bitcast(c[0], to);
}

Value gelu_of(const Call& c) { return gelu(c[0], c.choice("approximate", {"none", "tanh"}) == "tanh"); }
Value swish_of(const Call& c) { return c[0] * sigmoid(c[0] * c.real("alpha", 1)); }

// The upper bound wins over the lower one. One that is omitted is the type's last finite number.
Value lower_clip(const Call& c) {
  const DType dtype = c[0].dtype();
  Value x = widen(c[0]);
  if (c.opset() < 11)
    return cast(minimum(maximum(x, c.real("min", -FLT_MAX)), c.real("max", FLT_MAX)), dtype);
  if (c.has(1) || is_float(dtype)) x = maximum(x, widen(c.has(1) ? reshape(c[1], {}) : lowest(dtype)));
  if (c.has(2) || is_float(dtype)) x = minimum(x, widen(c.has(2) ? reshape(c[2], {}) : highest(dtype)));
  return cast(x, dtype);
}

Value lower_is_inf(const Call& c) {
  const auto detects = [&](std::string_view name, double infinity) {
    return equal(c[0], infinity) & integer_scalar(DType::Bool, c.flag(name, true));
  };
  return detects("detect_positive", HUGE_VAL) | detects("detect_negative", -HUGE_VAL);
}

Value lower_shrink(const Call& c) {
  const double threshold = c.real("lambd", 0.5), bias = c.real("bias", 0);
  const Value x = is_float(c[0].dtype()) ? c[0] : cast(c[0], DType::F64);
  return cast(select(x < -threshold, x + bias, select(x > threshold, x - bias, 0)), c[0].dtype());
}

}  // namespace

Ops elementwise_ops() {
  using enum Takes;
  return {
      binary("Add", ScalarOp::Add),
      binary("Sub", ScalarOp::Sub),
      binary("Mul", ScalarOp::Mul),
      {"Div", Numbers, [](const Call& c) { return c[0] / checked_divisor(c[0], c[1]); }},
      binary("And", ScalarOp::And),
      binary("Or", ScalarOp::Or),
      binary("Xor", ScalarOp::Xor),
      binary("BitwiseAnd", ScalarOp::And),
      binary("BitwiseOr", ScalarOp::Or),
      binary("BitwiseXor", ScalarOp::Xor),
      binary("Equal", ScalarOp::Equal),
      binary("Less", ScalarOp::Less),
      binary("LessOrEqual", ScalarOp::LessEqual),
      {"Greater", Numbers, [](const Call& c) { return c[0] > c[1]; }},
      {"GreaterOrEqual", Numbers, [](const Call& c) { return c[0] >= c[1]; }},
      {"Pow", Numbers, lower_pow},
      {"Mod", Numbers, lower_mod},
      {"BitShift", Numbers, lower_bit_shift},
      {"Max", Numbers, [](const Call& c) { return combine_all(ScalarOp::Max, c); }},
      {"Min", Numbers, [](const Call& c) { return combine_all(ScalarOp::Min, c); }},
      {"Sum", Numbers, [](const Call& c) { return combine_all(ScalarOp::Add, c); }},
      {"Mean", Floats, [](const Call& c) { return combine_all(ScalarOp::Add, c) / c.inputs.size(); }},
      {"Where", Anything, [](const Call& c) { return select(c[0], c[1], c[2]); }},
      {"Clip", Anything, lower_clip},
      // Their attributes apply to 8-bit floats alone.
      {"Cast: saturate round_mode", Anything, [](const Call& c) { return cast(c[0], c.dtype("to")); }},
      {"CastLike: saturate round_mode", Anything, [](const Call& c) { return cast(c[0], c[1].dtype()); }},
      {"BitCast", Anything, lower_bit_cast},

      {"Neg", Numbers, [](const Call& c) { return -c[0]; }},
      {"Not", Numbers, [](const Call& c) { return ~c[0]; }},
      {"BitwiseNot", Numbers, [](const Call& c) { return ~c[0]; }},
      {"Reciprocal", Floats, [](const Call& c) { return 1 / c[0]; }},
      {"IsInf", Floats, lower_is_inf},
      unary("IsNaN", is_nan),
      unary("Abs", abs, Numbers),
      unary("Sign", sign, Numbers),
      unary("Floor", floor),
      unary("Ceil", ceil),
      unary("Round", round_even),
      unary("Sqrt", sqrt),
      unary("Exp", exp),
      unary("Expm1", expm1),
      unary("Log", log),
      unary("Log1p", log1p),
      unary("Erf", erf),
      unary("Sin", sin),
      unary("Cos", cos),
      unary("Tan", tan),
      unary("Asin", asin),
      unary("Acos", acos),
      unary("Atan", atan),
      unary("Sinh", sinh),
      unary("Cosh", cosh),
      unary("Tanh", tanh),
      unary("Asinh", asinh),
      unary("Acosh", acosh),
      unary("Atanh", atanh),

      unary("Relu", relu, Numbers),
      unary("Sigmoid", sigmoid),
      unary("Softplus", softplus),
      unary("Softsign", softsign),
      {"LeakyRelu", Floats, [](const Call& c) { return leaky_relu(c[0], c.real("alpha", 0.01F)); }},
      {"PRelu", Numbers, [](const Call& c) { return leaky_relu(c[0], broadcast_to(c[1], c[0].shape())); }},
      {"ThresholdedRelu", Floats, [](const Call& c) { return select(c[0] > c.real("alpha", 1), c[0], 0); }},
      {"Elu", Floats, [](const Call& c) { return elu(c[0], c.real("alpha", 1)); }},
      {"Selu", Floats,
       [](const Call& c) { return selu(c[0], c.real("alpha", 1.6732632F), c.real("gamma", 1.050701F)); }},
      {"Celu", Floats,
       [](const Call& c) {
         return select(c[0] < 0, expm1(c[0] / c.real("alpha", 1)) * c.real("alpha", 1), c[0]);
       }},
      {"Gelu", Floats, gelu_of},
      {"GeGLU", Floats, [](const Call& c) { return gelu_of(c) * c[1]; }},
      {"HardSigmoid", Floats,
       [](const Call& c) { return clip(c[0] * c.real("alpha", 0.2F) + c.real("beta", 0.5), 0, 1); }},
      {"HardSwish", Floats, [](const Call& c) { return c[0] * clip(c[0] * (1.0 / 6) + 0.5, 0, 1); }},
      {"Swish", Floats, swish_of},
      {"SwiGLU", Floats, [](const Call& c) { return swish_of(c) * c[1]; }},
      {"Mish", Floats, [](const Call& c) { return c[0] * tanh(softplus(c[0])); }},
      {"Shrink", Numbers, lower_shrink},
  };
}

}  // namespace ingot::onnx
