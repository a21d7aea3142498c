// The functions that split their argument into 2^k (1 + f), and use log(1 + f) = 2 atanh(f / (2 + f)).
#include <cmath>
#include <numbers>

#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"

namespace ingot::codegen::maths {
namespace {

struct Split {
  Vec k;      // As a float.
  Vec f;      // In [sqrt(1/2) - 1, sqrt(2) - 1).
  Vec field;  // k, in the place of a float's exponent.
};

Split split_normal(const Vec& x) {
  const Vec bits = signed_bits(x);
  const Vec above = bits - signed_bits(x.like(std::numbers::sqrt2 / 2));
  const Vec field = above & -(int64_t{1} << mantissa_bits(x));
  // Few CPUs convert vectors of 64-bit integers.
  const Vec k = convert(convert(above >> mantissa_bits(x), DType::I32), x.dtype);
  return {k, bits_as(bits - field, x.dtype) - 1.0, field};
}

Split split_positive(const Vec& x) {
  const Vec subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  Split parts = split_normal(select(subnormal, x * least_whole(x), x));
  parts.k = select(subnormal, parts.k - mantissa_bits(x), parts.k);
  return parts;
}

// 2 s = f - s f, so the rounding of s touches only a correction.
Vec log_of_split(const Vec& k, const Vec& f) {
  const Vec s = f / (f + 2.0);
  const Vec square = s * s;
  return mul_add(k, std::numbers::ln2, mul_add(s, mul_add(square, kLog(square), -f), f));
}

// `result`, or the logarithm of x where that is not finite.
Vec with_log_limits(const Vec& x, const Vec& result) {
  return select(x < 0.0, kNan, select(equal(x, 0.0), -kInfinity, select(x < kInfinity, result, x)));
}

// Exact if a is zero or |a| >= |b|.
Pair ordered_sum(const Vec& a, const Vec& b) {
  const Vec high = a + b;
  return {high, (a - high) + b};
}

Pair wide_product(const Vec& a, const Vec& b) {
  const Vec high = a * b;
  if (a.builder->fuses()) return {high, mul_add(a, b, -high)};
  const Vec a1 = upper_half(a), a2 = a - a1;
  const Vec b1 = upper_half(b), b2 = b - b1;
  return {high, (((a1 * b1 - high) + a1 * b2) + a2 * b1) + a2 * b2};
}

Pair wide_product(const Pair& a, const Pair& b) {
  const Pair product = wide_product(a.high, b.high);
  return {product.high, mul_add(a.high, b.low, mul_add(a.low, b.high, product.low))};
}

// To about 65 bits, which a power needs since it magnifies the error by up to 745. For float64 only.
Pair wide_log(const Vec& x) {
  const auto [k, f, field] = split_positive(x);
  const Pair divisor = ordered_sum(x.like(2), f);
  const Vec quotient = f / divisor.high;
  const Pair back = wide_product(quotient, divisor.high);
  const Pair s{quotient, (((f - back.high) - back.low) - quotient * divisor.low) / divisor.high};
  const Pair square = wide_product(s, s);
  const Pair factor = ordered_sum(x.like(kTwoThirdsPieces[0]),
                                  mul_add(square.high, kLogTail(square.high), kTwoThirdsPieces[1]));
  const Pair tail = wide_product(wide_product(square, s), factor);
  const Pair series = ordered_sum(s.high * 2.0, tail.high);
  const Pair total = ordered_sum(k * kLn2Pieces.for_double[0], series.high);
  const Vec rest =
      mul_add(k, kLn2Pieces.for_double[1], mul_add(s.low, 2.0, tail.low) + series.low + total.low);
  return ordered_sum(total.high, rest);
}

// For x >= 0.
Vec power_of_magnitude(const Vec& x, const Vec& y) {
  if (is_single(x)) {
    const Vec wide = convert(x, DType::F64);
    const Split parts = split_normal(wide);
    const Vec logarithm = with_log_limits(wide, log_of_split(parts.k, parts.f));
    return convert(exp(convert(y, DType::F64) * logarithm), DType::F32);
  }
  const Pair logarithm = wide_log(x);
  const Pair product = wide_product(with_log_limits(x, logarithm.high), y);
  return exp(Pair{product.high, mul_add(logarithm.low, y, product.low)});
}

// For a >= 0, in float64. Below 7.375, the recurrence of the gamma function leads to the neighbourhood of 2.
Vec lgamma_of_magnitude(const Vec& a) {
  constexpr int kLastShifted = 7;
  const Vec n = floor(a + 0.625);
  const Vec z = a - n;
  Vec product = select(n < 1.0, mul_add(a, a, a), select(n < 2.0, a, 1.0));
  for (int k = 2; k < kLastShifted; ++k) product = select(n > k, product * (z + k), product);
  const Vec large = n > kLastShifted;
  const Vec logarithm = log(select(large, a, product));
  const Vec shifted = mul_add(z, kLgamma(z), select(n < 2.0, -logarithm, logarithm));

  const Vec inverse = 1.0 / a;
  constexpr double kConstantTerm = 0.41893853320467274178;  // (log(2 pi) - 1) / 2
  const Vec series = mul_add(inverse, kStirling(inverse * inverse), kConstantTerm);
  return select(large, mul_add(a - 0.5, logarithm - 1.0, series), shifted);
}

}  // namespace

Vec log(const Vec& x) {
  const Split parts = split_positive(x);
  return with_log_limits(x, log_of_split(parts.k, parts.f));
}

Vec log1p(const Vec& x) {
  const Vec sum = x + 1.0;
  const Vec lost = x - (sum - 1.0);
  const auto [k, f, field] = split_normal(sum);
  // 2^-k, or 0 for the largest k, where it is out of range.
  const Vec scale = greater(bits_as(signed_bits(x.like(1)) - field, x.dtype), 0.0);
  return with_log_limits(sum, copy_sign(log_of_split(k, mul_add(lost, scale, f)), x));
}

Vec pow(const Vec& x, const Vec& y) {
  const Vec a = abs(x);
  const Vec magnitude = select(equal(a, 1.0) & ~is_nan(y), 1.0, power_of_magnitude(a, y));
  const Vec whole = equal(round_even(y), y);
  const Vec odd = whole & ~equal(round_even(y * 0.5), y * 0.5);
  const Vec undefined = (x < 0.0) & (a < kInfinity) & ~whole;
  const Vec result = select(undefined, kNan, select(odd, copy_sign(magnitude, x), magnitude));
  return select(equal(x, 1.0) | equal(y, 0.0), 1.0, result);
}

Vec lgamma(const Vec& x) {
  if (is_single(x)) return convert(lgamma(convert(x, DType::F64)), DType::F32);
  const Vec a = abs(x);
  const Vec positive = lgamma_of_magnitude(a);
  // Nearer to 0 the product below would underflow, and lgamma is even to within rounding.
  const Vec reflects = x < -0x1p-60;
  const auto reflect = [&] {
    const Vec sine = abs_sin_pi(a);
    const Vec reflected = -log(a * sine * std::numbers::inv_pi) - positive;
    return Vecs{select(reflects, select(sine > 0.0, reflected, kInfinity), positive)};
  };
  return x.builder->branch(any(reflects), reflect, [&] { return Vecs{positive}; })[0];
}

}  // namespace ingot::codegen::maths
