#pragma once

#include "codegen/maths/toolkit.h"

// Inline vector versions of libm's functions, for float32 and float64. docs/numerics.md gives their errors.
// The operands of one call have one type and width.
namespace ingot::codegen::maths {

Vec exp(const Vec& x);
Vec expm1(const Vec& x);
Vec tanh(const Vec& x);
Vec sigmoid(const Vec& x);
Vec erf(const Vec& x);
Vec erfc(const Vec& x);
// exp(high + low), where |low| is below 1.
Vec exp(const Pair& x);

Vec log(const Vec& x);
Vec log1p(const Vec& x);
Vec pow(const Vec& x, const Vec& y);
Vec lgamma(const Vec& x);

Vec sin(const Vec& x);
Vec cos(const Vec& x);
Vec tan(const Vec& x);
Vec atan2(const Vec& y, const Vec& x);
// |sin(pi x)|.
Vec abs_sin_pi(const Vec& x);

// These are exact.
Vec floor(const Vec& x);
Vec round_even(const Vec& x);
Vec fmod(const Vec& x, const Vec& y);
Vec half_to_single(const Vec& x);
Vec single_to_half(const Vec& x, DType half);

}  // namespace ingot::codegen::maths
