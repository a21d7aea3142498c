#include "codegen/maths/tabulated.h"

#include <numbers>
#include <span>

#include "codegen/maths/coefficients.h"

namespace ingot::codegen::maths::tabulated {
namespace {

// Each lane has a polynomial of its own.
Vec piecewise(std::span<const RegisterTable> coefficients, const Vec& piece, const Vec& x) {
  Vec sum = look_up_instruction(coefficients.back(), piece);
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = mul_add(sum, x, look_up_instruction(coefficients[i], piece));
  return sum;
}

// Pieces that widen as x grows: two bits of its exponent and three of its mantissa.
Vec eighth_of_octave(const Vec& x) { return unsigned_bits(x) >> 20; }

// The multiple of 1/32 nearest to x * factor, and its count of 32nds in the low bits of an integer.
Nearest nearest_32nd(const Vec& x, const Arg& factor) {
  const double shifter = 1.5 * least_whole(x) / 32;
  const Vec shifted = mul_add(x, factor, shifter);
  return {shifted - shifter, unsigned_bits(shifted)};
}

// 2^(n - floor(n)), times a power of two.
Vec power_of_fraction(const Nearest& n, float factor) {
  RegisterTable powers = kPowersOfTwo;
  for (float& power : powers) power *= factor;
  return look_up_instruction(powers, n.bits);
}

// exp(x) = value * 2^floor(exponent). A huge x needs no clamp: the reduction then fails, but the quadratic is
// positive everywhere, and the exponent decides.
struct Unscaled {
  Vec value, exponent;
};

Unscaled exp_times(const Vec& x, float power_of_two) {
  const Nearest n = nearest_32nd(x, std::numbers::log2e);
  const Vec r = mul_add(n.real, -kLn2Pieces.for_single[1], mul_add(n.real, -kLn2Pieces.for_single[0], x));
  const Vec power = power_of_fraction(n, power_of_two);
  return {mul_add(power * r, kShortExp(r), power), n.real};
}

}  // namespace

// Where the result vanishes, 0 is scaled, since even an underflow to 0 costs a microcode assist.
Vec exp(const Vec& x) {
  const Unscaled e = exp_times(x, 1);
  return scale_instruction(select(x < vanishing_argument(x), 0.0, e.value), e.exponent);
}

Vec expm1_of_negative(const Vec& x) {
  const Vec bounded = greater(-saturating_argument(x), x);
  return piecewise(kExpm1Pieces, eighth_of_octave(1.5 - bounded), bounded);
}

// As in the portable form, the divisor overflows just where the result vanishes.
Vec sigmoid(const Vec& x) {
  constexpr float kSmall = 0x1p-22;
  const Unscaled e = exp_times(-lesser(saturating_argument(x), x), kSmall);
  return kSmall / (scale_instruction(e.value, e.exponent) + kSmall);
}

Vec tanh(const Vec& x) {
  const Vec a = lesser(10.0, abs(x));
  return copy_sign(piecewise(kTanhPieces, eighth_of_octave(mul_add(a, 2.0, 1.5)), a), x);
}

Vec erf(const Vec& x) {
  const Vec a = lesser(31.0 / 8, abs(x));
  const Nearest piece = nearest_integer(a, 8);
  return copy_sign(piecewise(kErfPieces, piece.bits, mul_add(piece.real, -1.0 / 8, a)), x);
}

// erfc(c + d) = erfc(c) 2^(d P(d)), around a centre c. The linear term of the exponent is large, so its whole
// 32nds are taken out before it is rounded.
Vec erfc(const Vec& x) {
  const Vec a = lesser(kErfcCentres.back(), abs(x));
  const Vec piece = nearest_integer(a, 31 / kErfcCentres.back()).bits;
  const Vec d = a - look_up_instruction(kErfcCentres, piece);
  const Vec slope = look_up_instruction(kErfcPieces[0], piece);
  const Nearest n = nearest_32nd(d, slope);
  const Vec f =
      mul_add(d * d, piecewise(std::span(kErfcPieces).subspan(1), piece, d), mul_add(d, slope, -n.real));
  const Vec scale =
      scale_instruction(power_of_fraction(n, 0x1p-32), n.real) * look_up_instruction(kErfcFactors, piece);
  const Vec tail = mul_add(f * kShortExp2(f), scale, scale);
  return select(x < 0.0, 2.0 - tail, tail);
}

}  // namespace ingot::codegen::maths::tabulated
