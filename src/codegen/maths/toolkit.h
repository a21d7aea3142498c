#pragma once

#include <limits>
#include <vector>

#include "codegen/vector_builder.h"

// What the maths functions share. Each works on float32 and float64 alike.
namespace ingot::codegen::maths {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline bool is_single(const Vec& x) { return x.dtype == DType::F32; }
inline int mantissa_bits(const Vec& x) { return is_single(x) ? 23 : 52; }
inline int exponent_bias(const Vec& x) { return is_single(x) ? 127 : 1023; }
// 2^mantissa_bits, from which on every float is an integer.
inline double least_whole(const Vec& x) { return is_single(x) ? 0x1p23 : 0x1p52; }

// From here down, exp(x) rounds to 0.
inline double vanishing_argument(const Vec& x) { return is_single(x) ? -104 : -746; }
inline double overflowing_argument(const Vec& x) { return is_single(x) ? 89 : 710; }
// From here on, adding 1 to exp(x) changes nothing.
inline double saturating_argument(const Vec& x) { return is_single(x) ? 20 : 40; }

inline Vec signed_bits(const Vec& x) { return bits_as(x, signed_of_size(size_of(x.dtype))); }
inline Vec unsigned_bits(const Vec& x) { return bits_as(x, unsigned_of_size(size_of(x.dtype))); }
inline Vec is_nan(const Vec& x) { return ~equal(x, x); }
inline Vec has_sign_bit(const Vec& x) { return signed_bits(x) < 0; }
// NaN passes through.
inline Vec clamp(const Vec& x, double low, double high) { return lesser(high, greater(low, x)); }

struct Polynomial {
  std::vector<double> for_single, for_double;

  const std::vector<double>& beside(const Vec& x) const { return is_single(x) ? for_single : for_double; }

  Vec operator()(const Vec& x) const {
    const std::vector<double>& coefficients = beside(x);
    Vec sum = x.like(coefficients.back());
    for (size_t i = coefficients.size() - 1; i-- > 0;) sum = mul_add(sum, x, coefficients[i]);
    return sum;
  }
};

// x + x * a * b, which is -0 where x is: adding 0 turns a product of -0 into +0, and is free with FMA.
inline Vec corrected(const Vec& x, const Vec& a, const Vec& b) { return mul_add(mul_add(a, b, 0.0), x, x); }

// The integer nearest to x * factor, as a float, and plus `offset` in the low bits of an unsigned integer.
// The product must be below a quarter of least_whole.
struct Nearest {
  Vec real, bits;
};
inline Nearest nearest_integer(const Vec& x, double factor, int offset = 0) {
  const double shifter = 1.5 * least_whole(x) + offset;
  const Vec shifted = mul_add(x, factor, shifter);
  return {shifted - shifter, unsigned_bits(shifted)};
}

// The float whose exponent field is the low bits of `biased`.
inline Vec power_of_two(const Vec& biased) {
  const bool single = size_of(biased.dtype) == 4;
  return bits_as(biased << (single ? 23 : 52), single ? DType::F32 : DType::F64);
}

// The unevaluated sum of two floats.
struct Pair {
  Vec high, low;
};

// x with the lower half of its mantissa cleared, so that the product of two such is exact.
inline Vec upper_half(const Vec& x) {
  return bits_as(signed_bits(x) & -(int64_t{1} << (is_single(x) ? 12 : 27)), x.dtype);
}

}  // namespace ingot::codegen::maths
