// The functions that reduce their argument to n ln(2) + r, and scale a polynomial in r by 2^n.
#include <numbers>

#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"

namespace ingot::codegen::maths {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// From here down, exp(x) rounds to 0.
double vanishing_argument(const Vec& x) { return is_single(x) ? -104 : -746; }
double overflowing_argument(const Vec& x) { return is_single(x) ? 89 : 710; }
// From here on, adding 1 to exp(x) changes nothing.
double saturating_argument(const Vec& x) { return is_single(x) ? 20 : 40; }

Nearest exponent_for_scaling(const Vec& x) { return nearest_integer(x, log2e, 2 * exponent_bias(x)); }

// value * 2^n, rounded once. It takes two factors to reach both the subnormals and infinity. Where the result
// `vanishes`, 0 is scaled instead, since even an underflow to 0 costs a microcode assist.
Vec scaled(const Vec& value, const Nearest& n, const Vec& vanishes) {
  const Vec x = select(vanishes, 0.0, value);
  if (const Vec result = scale_instruction(x, n.real)) return result;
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

Vec exp_below(const Vec& x, double limit) {
  const Vec bounded = clamp(x, vanishing_argument(x), limit);
  const Nearest n = exponent_for_scaling(bounded);
  const Vec r = minus_ln2_times(n.real, bounded);
  return scaled(mul_add(kExp(r), r, 1.0), n, x < vanishing_argument(x));
}

Vec reduced_expm1(const Vec& r) { return corrected(r, r, kExpm1(r)); }

}  // namespace

Vec exp(const Vec& x) { return exp_below(x, overflowing_argument(x)); }

Vec exp(const Pair& x) {
  const Vec high = clamp(x.high, vanishing_argument(x.high), overflowing_argument(x.high));
  const Vec low = select(equal(high, x.high), x.low, 0.0);
  const Nearest n = exponent_for_scaling(high + low);
  return scaled(reduced_expm1(minus_ln2_times(n.real, Pair{high, low})) + 1.0, n,
                x.high < vanishing_argument(high));
}

// Works on half the result, since 2^n itself overflows for the largest finite ones.
Vec expm1(const Vec& x) {
  const Vec bounded = clamp(x, -saturating_argument(x), overflowing_argument(x));
  const Nearest n = nearest_integer(bounded, log2e, exponent_bias(x) - 1);
  const Vec scale = power_of_two(n.bits);
  const Vec half = mul_add(scale, reduced_expm1(minus_ln2_times(n.real, bounded)), -(0.5 - scale));
  return half + half;
}

Vec sigmoid(const Vec& x) {
  const Vec e = exp_below(x, saturating_argument(x));
  return e / (e + 1.0);
}

// The addition formula for x = n ln(2) / 2 + r, where tanh(n ln(2) / 2) = (2^n - 1) / (2^n + 1). One piece of
// ln(2) is enough, as tanh flattens faster than the error of the reduction grows.
Vec tanh(const Vec& x) {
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
  const Vec a = lesser(is_single(x) ? 4.0 : 6.0, abs(x));
  const Vec y = mul_add(kErf(a), a, a);
  const Nearest n = nearest_integer(y, -log2e, exponent_bias(x));
  const Vec scale = power_of_two(n.bits);
  return copy_sign(mul_add(scale, reduced_expm1(mul_add(n.real, -ln2, -y)), scale - 1.0), x);
}

// exp(-a^2) (1 + t P) / (1 + 2 a). The square is taken in two parts, or its rounding would be magnified.
Vec erfc(const Vec& x) {
  const double limit = is_single(x) ? 10.1 : 27.3;
  const Vec a = lesser(limit, abs(x));
  const Vec t = a / (a + 2.0);
  const Vec upper = upper_half(a);
  const Nearest n = exponent_for_scaling(a * -a);
  const Vec r = minus_ln2_times(n.real, Pair{upper * -upper, (upper - a) * (upper + a)});
  const Vec excess = t * kErfc(t - 0.5);
  const Vec e = reduced_expm1(r);
  const Vec tail = scaled((mul_add(e, excess, e + excess) + 1.0) / mul_add(a, 2.0, 1.0), n, a >= limit);
  return select(x < 0.0, 2.0 - tail, tail);
}

}  // namespace ingot::codegen::maths
