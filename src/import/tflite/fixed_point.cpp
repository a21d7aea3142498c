#include "import/tflite/fixed_point.h"

#include <cmath>
#include <numbers>

#include "ir/fold.h"
#include "ops/maths.h"
#include "support/error.h"

namespace ingot::tflite {
namespace {

constexpr int64_t kHalf = int64_t{1} << 30;  // As a mantissa.

Value int32_of(int64_t number) { return integer_scalar(DType::I32, number); }
int64_t greatest_of(int bits) { return (int64_t{1} << (bits - 1)) - 1; }

bool surely_within(Value x, int64_t low, int64_t high) {
  const std::optional<Tensor> known = known_tensor(x);
  return known && std::ranges::all_of(known->integers(), [&](int64_t n) { return n >= low && n <= high; });
}

Value rounded_right_shift(Value x, Value count, bool rectified) {
  if (surely_within(count, 0, 0)) return x;
  // Halving last keeps the sum from overflowing.
  const Value rounded = (((rectified ? x : x + (x >> 31)) >> (count - 1)) + 1) >> 1;
  return surely_within(count, 1, INT32_MAX) ? rounded : select(count > 0, rounded, x);
}

// A constant as int32, and as a scalar if its elements are all the same.
Value compact_int32(Value known) {
  const std::vector<int64_t> numbers = constant_of(known).integers();
  const bool uniform = !numbers.empty() && std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  return uniform ? int32_of(wrap_to(DType::I32, numbers[0])) : cast(known, DType::I32);
}

// For a known factor below one half. A shift by n after the high product makes both roundings one:
// (x * mantissa + 2^30 + 2^(30 + n)) >> (31 + n), with 2^31 less inside for negative x.
Value scale_down(Value x, const Multiplier& by, bool rectified, int zero) {
  const Value count = cast(-by.exponent, DType::I64);
  // The upper half of the product takes up to 30 bits, and the zero point must fit beside it.
  const bool takes_zero = surely_within((2 * std::abs(zero) + 1) << count, 0, INT32_MAX);
  const Value addend = kHalf + ((takes_zero ? 2 * zero + 1 : 1) * kHalf << count);
  const auto half = [&](int first_bit) {
    const Value usual = compact_int32(addend >> first_bit);
    return rectified ? usual : select(x < 0, compact_int32((addend - 2 * kHalf) >> first_bit), usual);
  };
  const Value upper = elementwise(ScalarOp::MulAddHigh, {x, by.mantissa, half(0)});
  const Value scaled = (upper + half(32)) >> compact_int32(count - 1);
  return takes_zero ? scaled : scaled + zero;
}

// A 16-bit constant is the 32-bit one rounded again.
Value fixed_constant(double real, int integer_bits, int bits) {
  return rounding_shift(int32_of(std::llround(std::ldexp(real, 31 - integer_bits))), 32 - bits);
}

// For x in [-1/4, 0): four terms of the series around -1/8.
Value exp_near_zero(Value x, int bits) {
  const auto times = [bits](Value a, Value b) { return high_product(a, b, bits); };
  const Value centre = fixed_constant(std::exp(-0.125), 0, bits);
  const Value d = x + (1 << (bits - 4));
  const Value d2 = times(d, d);
  const Value higher =
      times(rounding_shift(times(d2, d2), 2) + times(d2, d), fixed_constant(1.0 / 3, 0, bits));
  const Value result = centre + times(centre, d + rounding_shift(higher + d2, 1));
  return bits == 32 ? result : minimum(result, greatest_of(bits));
}

// 2 / (1 + x) with two integer bits, by Newton's method.
Value twice_reciprocal(Value x, int bits) {
  const Value half_denominator = (x >> 1) + (1 << (bits - 2));
  Value guess = fixed_constant(48.0 / 17, 2, bits) +
                high_product(half_denominator, fixed_constant(-32.0 / 17, 2, bits), bits);
  for (int step = 0; step < 3; ++step) {
    const Value error = (1 << (bits - 3)) - high_product(half_denominator, guess, bits);
    guess = guess + saturating_shift(high_product(guess, error, bits), 2, bits);
  }
  return guess;
}

}  // namespace

Multiplier multiplier_of(double real) { return multiplier_of(std::vector{real}); }

Multiplier multiplier_of(const std::vector<double>& reals) {
  std::vector<int64_t> mantissas;
  std::vector<int64_t> exponents;
  for (const double real : reals) {
    require(std::abs(real) < 2.0 * kHalf, "its scales ask for a factor of {}, which overflows", real);
    int exponent = 0;
    int64_t mantissa = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
    if (mantissa == 2 * kHalf) mantissa = kHalf, ++exponent;
    // With a mantissa of zero any exponent would do, and a negative one is the cheapest.
    if (exponent < -31 || mantissa == 0) mantissa = 0, exponent = -1;
    mantissas.push_back(mantissa);
    exponents.push_back(exponent);
  }
  const Extents shape = reals.size() == 1 ? Extents{} : Extents{std::ssize(reals)};
  return {constant(Tensor::from_integers(DType::I32, shape, mantissas)),
          constant(Tensor::from_integers(DType::I32, shape, exponents))};
}

Value rescale(Value x, const Multiplier& by, bool rectified, int zero) {
  const bool is_power_of_two = by.mantissa.rank() == 0 && surely_within(by.mantissa, kHalf, kHalf);
  if (!is_power_of_two && surely_within(by.mantissa, 0, INT32_MAX) && surely_within(by.exponent, -31, -1))
    return scale_down(x, by, rectified, zero);
  if (!is_power_of_two || !surely_within(by.exponent, 1, 1)) {
    if (!surely_within(by.exponent, INT32_MIN, 0)) x = x << maximum(by.exponent, 0);
    x = rounded_right_shift(is_power_of_two ? x - (x >> 1) : high_product(x, by.mantissa),
                            maximum(-by.exponent, 0), rectified);
  }
  return zero == 0 ? x : x + zero;
}

Value high_product(Value a, Value b, int bits) {
  if (bits < 32) return (a * b + (1 << (bits - 2))) >> (bits - 1);
  return cast((cast(a, DType::I64) * cast(b, DType::I64) + kHalf) >> 31, DType::I32);
}

Value rounding_shift(Value x, const Operand& count) { return rounded_right_shift(x, count.beside(x), false); }

Value saturating_shift(Value x, int count, int bits) {
  if (count == 0) return x;
  const int64_t greatest = greatest_of(bits);
  const int64_t limit = greatest >> count;
  return select(x > limit, greatest, select(x < -limit, -greatest - 1, x << count));
}

Value leading_zeros(Value x) {
  for (int count = 1; count < 32; count *= 2) x = x | (x >> count);
  return elementwise(ScalarOp::PopCount, {~x});
}

// The whole quarters of x are taken bit by bit, each a constant factor.
Value exp_of_negative(Value x, int integer_bits, int bits) {
  constexpr int kUsefulBits = 5;  // exp(-32) rounds to zero.
  const int fraction_bits = bits - 1 - integer_bits;
  const int quarter = 1 << (fraction_bits - 2);
  const Value rest = (x & (quarter - 1)) - quarter;
  const Value quarters = rest - x;
  Value result = exp_near_zero(saturating_shift(rest, integer_bits, bits), bits);
  for (int power = -2; power < std::min(integer_bits, kUsefulBits); ++power) {
    const Value factor = fixed_constant(std::exp(-std::ldexp(1.0, power)), 0, bits);
    result = select(equal(quarters & (1 << (fraction_bits + power)), 0), result,
                    high_product(result, factor, bits));
  }
  if (integer_bits > kUsefulBits) result = select(x < -(1 << (fraction_bits + kUsefulBits)), 0, result);
  return select(equal(x, 0), greatest_of(bits), result);
}

Value reciprocal_of_one_plus(Value x, int bits) {
  return saturating_shift(twice_reciprocal(x, bits), 1, bits);
}

Value logistic16(Value x, int integer_bits) {
  const Value upper = reciprocal_of_one_plus(exp_of_negative(-abs(x), integer_bits, 16), 16);
  return select(equal(x, 0), 1 << 14, select(x > 0, upper, greatest_of(16) - upper));
}

Value tanh16(Value x, int integer_bits) {
  // Reading x with one more integer bit doubles it.
  const Value power = exp_of_negative(-abs(x), integer_bits + 1, 16);
  const Value magnitude = saturating_shift(twice_reciprocal(power, 16) - (1 << 13), 2, 16);
  return select(equal(x, 0), 0, select(x < 0, -magnitude, magnitude));
}

Multiplier inverse_square_root(Value x) {
  // Powers of four bring x into [2^27, 2^29), where Newton's method runs with three integer bits.
  const Value fours = ((leading_zeros(x) - 1) >> 1) - 1;
  const Value scaled = select(fours < 0, x >> 2, x << (2 * fours));
  const Value half = rounding_shift(scaled >> 1, 1);
  Value guess = int32_of(1 << 28);
  for (int step = 0; step < 5; ++step) {
    const Value cube = saturating_shift(high_product(high_product(guess, guess), guess), 6);
    guess = saturating_shift(high_product(fixed_constant(1.5, 3, 32), guess) - high_product(half, cube), 3);
  }
  const Value mantissa = high_product(guess, fixed_constant(std::numbers::sqrt2 / 2, 0, 32));
  const Value exponent = fours - 11;
  return {select(x <= 1, greatest_of(32), mantissa << maximum(exponent, 0)),
          select(x <= 1, 0, minimum(exponent, 0))};
}

}  // namespace ingot::tflite
