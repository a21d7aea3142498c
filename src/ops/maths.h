#pragma once

#include "ir/ops.h"

// Elementwise functions made of the ScalarOps. None takes a half type: widen() those first.
namespace ingot {

// float32 for a half type; anything else as it is.
Value widen(Value x);
// A size as a scalar of any type.
Value size_as(const Dim& size, DType dtype);
// Constants of one axis.
Value integer_vector(DType dtype, const std::vector<int64_t>& values);
Value real_vector(DType dtype, const std::vector<double>& values);
// The least and the greatest finite value of a type.
Value lowest(DType dtype);
Value highest(DType dtype);
// Of a float type, without the hidden one.
int fraction_bits(DType dtype);

Value is_nan(Value x);
Value is_inf(Value x);
Value is_finite(Value x);
Value sign_bit(Value x);
Value copy_sign(Value magnitude, Value sign_source);
// -1, 0 or 1; NaN for NaN.
Value sign(Value x);
// The lower bound wins over the upper one.
Value clip(Value x, const Operand& low, const Operand& high);

// As cast(), but a float beyond an integer type's range gives the nearest end of it, and NaN gives 0.
Value saturating_cast(Value x, DType dtype);
// As bitcast(), but between types of different sizes a last axis holds the wider one's pieces, lowest first.
Value reinterpret(Value x, DType dtype);

Value ceil(Value x);
Value trunc(Value x);
Value round_half_away(Value x);
// Python's // and %.
Value floor_divide(Value a, Value b);
Value floor_modulo(Value a, Value b);

Value square(Value x);
Value rsqrt(Value x);
// pow(), but by multiplication where the exponent is a small constant.
Value power(Value base, Value exponent);
Value hypot(Value a, Value b);

Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
// log(exp(a) + exp(b)).
Value log_add_exp(Value a, Value b);

Value relu(Value x);
Value leaky_relu(Value x, const Operand& slope);
Value elu(Value x, double alpha = 1);
Value selu(Value x, double alpha = 1.6732632423543772848, double scale = 1.0507009873554804934);
Value softplus(Value x);
Value softsign(Value x);
Value gelu(Value x, bool by_tanh);

}  // namespace ingot
