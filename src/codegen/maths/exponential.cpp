// The functions that reduce their argument to n ln(2) + r, and scale a polynomial in r by 2^n.
#include <cmath>
#include <numbers>

#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"
#include "codegen/maths/tabulated.h"

namespace ingot::codegen::maths {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

Nearest exponent_for_scaling(const Vec& x) { return nearest_integer(x, log2e, 2 * exponent_bias(x)); }

// value * 2^n, rounded once. It takes two factors to reach both the subnormals and infinity. Where the result
// `vanishes`, 0 is scaled instead, since even an underflow to 0 costs a microcode assist.
Vec scaled(const Vec& value, const Nearest& n, const Vec& vanishes) {
  const Vec x = select(vanishes, 0.0, value);
  if (has_table_instructions(x)) return scale_instruction(x, n.real);
  const Vec half = n.bits >> 1;
  return x * power_of_two(half) * power_of_two(n.bits - half);
}

Vec minus_ln2_times(const Vec& n, const Vec& x) {
  const std::vector<double>& pieces = kLn2Pieces.beside(x);
  return mul_add(n, -pieces[1], mul_add(n, -pieces[0], x));
}

Vec minus_ln2_times(const Vec& n, const Pair& x) {
  const std::vector<double>& pieces = kLn2Pieces.beside(n);
  return mul_add(n, -pieces[0], x.high) + mul_add(n, -pieces[1], x.low);
}

Vec reduced_exp(const Vec& r) { return mul_add(kExp(r), r, 1.0); }
Vec reduced_expm1(const Vec& r) { return corrected(r, r, kExpm1(r)); }

// One piece of ln(2) is enough, as the function flattens faster than the error of the reduction grows.
Vec expm1_of_negative(const Vec& x) {
  if (tabulated::serves(x)) return tabulated::expm1_of_negative(x);
  const Vec bounded = greater(-saturating_argument(x), x);
  const Nearest n = nearest_integer(bounded, log2e, exponent_bias(x));
  const Vec scale = power_of_two(n.bits);
  return mul_add(scale, reduced_expm1(mul_add(n.real, -ln2, bounded)), scale - 1.0);
}

// One factor reaches the subnormals if the polynomial is scaled down. The least n makes that factor 0, which
// spares a vanishing result the underflow.
Vec exp_of_negative(const Vec& x) {
  const int headroom = mantissa_bits(x) + 1;
  const Vec bounded = greater(-(exponent_bias(x) + headroom) * ln2, x);
  const Nearest n = nearest_integer(bounded, log2e, exponent_bias(x) + headroom);
  const Vec r = minus_ln2_times(n.real, bounded);
  Polynomial scaled_down{joined(std::vector{1.0}, kExp.beside(x))};
  for (double& coefficient : scaled_down.for_single) coefficient = std::ldexp(coefficient, -headroom);
  scaled_down.for_double = scaled_down.for_single;
  return scaled_down(r) * power_of_two(n.bits);
}

// -a^2 - n ln(2). The square is not rounded, since its error would be magnified.
Vec reduced_square(const Vec& a, const Vec& n) {
  if (a.builder->fuses()) {
    const std::vector<double>& pieces = kLn2Pieces.beside(a);
    return mul_add(n, -pieces[1], mul_add(a, -a, n * -pieces[0]));
  }
  const Vec upper = upper_half(a);
  return minus_ln2_times(n, Pair{upper * -upper, (upper - a) * (upper + a)});
}

}  // namespace

Vec exp(const Vec& x) {
  if (tabulated::serves(x)) return tabulated::exp(x);
  if (is_known_not_positive(x)) return exp_of_negative(x);
  const Vec bounded = clamp(x, vanishing_argument(x), overflowing_argument(x));
  const Nearest n = exponent_for_scaling(bounded);
  return scaled(reduced_exp(minus_ln2_times(n.real, bounded)), n, x < vanishing_argument(x));
}

Vec exp(const Pair& x) {
  const Vec high = clamp(x.high, vanishing_argument(x.high), overflowing_argument(x.high));
  const Vec low = select(equal(high, x.high), x.low, 0.0);
  const Nearest n = exponent_for_scaling(high + low);
  return scaled(reduced_expm1(minus_ln2_times(n.real, Pair{high, low})) + 1.0, n,
                x.high < vanishing_argument(high));
}

// Works on half the result, since 2^n itself overflows for the largest finite ones.
Vec expm1(const Vec& x) {
  if (x.builder->fuses() && is_known_not_positive(x)) return expm1_of_negative(x);
  const Vec bounded = clamp(x, -saturating_argument(x), overflowing_argument(x));
  const Nearest n = nearest_integer(bounded, log2e, exponent_bias(x) - 1);
  const Vec scale = power_of_two(n.bits);
  const Vec half = mul_add(scale, reduced_expm1(minus_ln2_times(n.real, bounded)), -(0.5 - scale));
  return half + half;
}

// k / (k + k exp(-x)). The power of two k is so small that the divisor overflows only where the result
// vanishes.
Vec sigmoid(const Vec& x) {
  if (tabulated::serves(x)) return tabulated::sigmoid(x);
  const int k_exponent = exponent_bias(x) + 1 + static_cast<int>(std::lround(vanishing_argument(x) * log2e));
  const Vec negated = -clamp(x, vanishing_argument(x), saturating_argument(x));
  const Nearest n = nearest_integer(negated, log2e, exponent_bias(x) + k_exponent);
  const double k = std::ldexp(1.0, k_exponent);
  return k / mul_add(power_of_two(n.bits), reduced_exp(minus_ln2_times(n.real, negated)), k);
}

// The addition formula for x = n ln(2) / 2 + r, where tanh(n ln(2) / 2) = (2^n - 1) / (2^n + 1). One piece of
// ln(2) is enough, as tanh flattens faster than the error of the reduction grows.
Vec tanh(const Vec& x) {
  if (tabulated::serves(x)) return tabulated::tanh(x);
  const double limit = saturating_argument(x) / 2;
  const Vec bounded = clamp(x, -limit, limit);
  const Nearest n = nearest_integer(bounded, 2 * log2e, exponent_bias(x));
  const Vec r = mul_add(n.real, -ln2 / 2, bounded);
  const Vec square = r * r;
  const Vec t = corrected(r, square, kTanh(square));
  const Vec scale = power_of_two(n.bits);
  const Vec sum = scale + 1.0;
  const Vec difference = -(1.0 - scale);  // -0 for n = 0, so that tanh(-0) is -0.
  return mul_add(t, sum, difference) / mul_add(t, difference, sum);
}

// 1 - exp(-y) with y = -log(erfc(|x|)), which one polynomial follows over the whole range.
Vec erf(const Vec& x) {
  if (tabulated::serves(x)) return tabulated::erf(x);
  const Vec a = lesser(is_single(x) ? 4.0 : 6.0, abs(x));
  const Vec y = mul_add(kErf(a), a, a);
  const Nearest n = nearest_integer(y, -log2e, exponent_bias(x));
  const Vec scale = power_of_two(n.bits);
  return copy_sign(mul_add(scale, reduced_expm1(mul_add(n.real, -ln2, -y)), scale - 1.0), x);
}

// k exp(-a^2) (1 + t P) / (k (1 + 2 a)). The power of two k is so large that only the division can underflow,
// and so small that the dividend is 0 at the limit.
Vec erfc(const Vec& x) {
  if (tabulated::serves(x)) return tabulated::erfc(x);
  const double limit = is_single(x) ? 10.1 : 27.3;
  const Vec a = lesser(limit, abs(x));
  const Vec t = a / (a + 2.0);
  const auto vanishing_exponent = static_cast<int>(std::lround(limit * limit * log2e));
  const Nearest n = nearest_integer(a * -a, log2e, vanishing_exponent);
  const double k = std::ldexp(1.0, vanishing_exponent - exponent_bias(x));
  const Vec excess = t * kErfc(t - 0.5);
  const Vec e = reduced_expm1(reduced_square(a, n.real));
  const Vec scale = power_of_two(n.bits);
  const Vec tail = mul_add(mul_add(e, excess, e + excess), scale, scale) / mul_add(a, 2 * k, k);
  return select(x < 0.0, 2.0 - tail, tail);
}

}  // namespace ingot::codegen::maths
