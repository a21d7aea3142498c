#include <numbers>

#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"

namespace ingot::codegen::maths {
namespace {

using std::numbers::pi;

// An angle as quadrant * pi / 2 + r, with |r| <= pi / 4. Only the quadrant's two lowest bits count.
struct Angle {
  Vec quadrant, r;
};

// The upper word of a product of uint64s.
Vec multiply_high(const Vec& a, const Vec& b) {
  constexpr int64_t kLow = 0xffffffff;
  const Vec first = (a >> 32) * (b & kLow) + (((a & kLow) * (b & kLow)) >> 32);
  const Vec second = (a & kLow) * (b >> 32) + (first & kLow);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

// Payne and Hanek's reduction of a float64 scalar above 1: its mantissa times the 192 bits of 2 / pi that
// neither make whole turns nor fall below the result's precision.
Angle reduce_huge_scalar(const Vec& x) {
  VectorBuilder& builder = *x.builder;
  const Pointer table = builder.table(Tensor::from_integers(DType::U64, {std::ssize(kTwoOverPi)},
                                                            {std::begin(kTwoOverPi), std::end(kTwoOverPi)}));
  constexpr int64_t kHiddenBit = int64_t{1} << 52;
  const Vec mantissa = (unsigned_bits(x) & (kHiddenBit - 1)) | kHiddenBit;
  // The mantissa's unit is 2^(field - 1075). Two bits make the quadrant, and the table has 64 leading zeros.
  const Vec first_bit = greater((unsigned_bits(x) >> 52) & 0x7ff, 1023) - (1075 + 2 - 64);
  const Pointer first_word = builder.advance(table, DType::U64, first_bit >> 6);
  const Vec shift = first_bit & 63;
  const auto window = [&](int word) {
    const Vec upper = builder.load(builder.advance(first_word, DType::U64, word), DType::U64);
    const Vec lower = builder.load(builder.advance(first_word, DType::U64, word + 1), DType::U64);
    return (upper << shift) | ((lower >> 1) >> (63 - shift));
  };
  const Vec partial = mantissa * window(1);
  const Vec low = partial + multiply_high(mantissa, window(2));
  const Vec high =
      mantissa * window(0) + multiply_high(mantissa, window(1)) + convert(low < partial, DType::U64);

  // The signed fraction of a quadrant, in two parts that convert exactly.
  const Vec leading = convert(bits_as(high << 2, DType::I64) >> 11, DType::F64);
  const Vec trailing = convert(bits_as(((high & 511) << 54) | (low >> 10), DType::I64), DType::F64);
  const Vec r = mul_add(trailing, 0x1p-63, leading) * (0x1p-53 * pi / 2);
  const Vec quadrant = (high + (int64_t{1} << 61)) >> 62;
  return {select(x < 0.0, -quadrant, quadrant), select(x < 0.0, -r, r)};
}

// A loop over the lanes keeps this rare path short.
Angle reduce_huge(const Vec& x) {
  VectorBuilder& builder = *x.builder;
  const Pointer angles = builder.stack_bytes(int64_t{8} * x.lanes);
  const Pointer quadrants = builder.stack_bytes(int64_t{8} * x.lanes);
  builder.store(angles, x, {x.lanes});
  builder.loop(builder.integer(x.lanes), [&](const Vec& lane) {
    const Pointer slot = builder.advance(angles, DType::F64, lane);
    const Angle angle = reduce_huge_scalar(builder.load(slot, DType::F64));
    builder.store(slot, angle.r);
    builder.store(builder.advance(quadrants, DType::U64, lane), angle.quadrant);
  });
  return {builder.load(quadrants, DType::U64, {x.lanes}), builder.load(angles, DType::F64, {x.lanes})};
}

// The reduction runs in float64 for both types.
Angle reduce_angle(const Vec& x) {
  const Vec wide = convert(x, DType::F64);
  const Nearest n = nearest_integer(wide, 2 / pi);
  Vec r = mul_add(n.real, -kHalfPiPieces[0], wide);
  if (is_single(x)) {
    r = mul_add(n.real, -(kHalfPiPieces[1] + kHalfPiPieces[2]), r);
  } else {
    r = mul_add(n.real, -kHalfPiPieces[1], r) - mul_add(n.real, kHalfPiPieces[2], n.real * kHalfPiPieces[3]);
  }
  const auto narrowed = [&](const Angle& angle) {
    return Vecs{convert(angle.quadrant, unsigned_of_size(size_of(x.dtype))), convert(angle.r, x.dtype)};
  };
  const Vecs usual = narrowed({n.bits, r});
  const Vec huge = abs(x) > 0x1p20;
  const auto with_huge_lanes = [&] {
    const Vecs exact = narrowed(reduce_huge(wide));
    const Vec finite = huge & (abs(x) < kInfinity);
    return Vecs{select(finite, exact[0], usual[0]), select(finite, exact[1], usual[1])};
  };
  const Vecs parts = x.builder->branch(any(huge), with_huge_lanes, [&] { return Vecs(usual); });
  return {parts[0], parts[1]};
}

Vec reduced_sin(const Vec& r) { return corrected(r, r * r, kSin(r * r)); }
Vec reduced_cos(const Vec& r) { return mul_add(r * r, kCos(r * r), 1.0); }

Vec sin_in_quadrant(const Vec& quadrant, const Vec& r) {
  const Vec value = select(equal(quadrant & 1, 0), reduced_sin(r), reduced_cos(r));
  return bits_as(unsigned_bits(value) ^ ((quadrant & 2) << (bits_of(r.dtype) - 2)), r.dtype);
}

}  // namespace

Vec sin(const Vec& x) {
  const auto [quadrant, r] = reduce_angle(x);
  return sin_in_quadrant(quadrant, r);
}

Vec cos(const Vec& x) {
  const auto [quadrant, r] = reduce_angle(x);
  return sin_in_quadrant(quadrant + 1, r);
}

Vec tan(const Vec& x) {
  const auto [quadrant, r] = reduce_angle(x);
  const Vec even = equal(quadrant & 1, 0);
  const Vec sine = reduced_sin(r);
  const Vec cosine = reduced_cos(r);
  return select(even, sine, -cosine) / select(even, cosine, sine);
}

Vec abs_sin_pi(const Vec& x) {
  const Vec distance = abs(x - round_even(x));
  return select(distance < 0.25, reduced_sin(distance * pi), reduced_cos((0.5 - distance) * pi));
}

Vec atan2(const Vec& y, const Vec& x) {
  const Vec across = abs(x);
  const Vec up = abs(y);
  const Vec steep = up > across;
  const Vec ratio = select(steep, across, up) / select(steep, up, across);
  // Two zeros, or two infinities, have no ratio.
  const Vec t = select(equal(up, across), convert(up > 0.0, x.dtype), ratio);
  const Vec in_octant = corrected(t, t * t, kAtan(t * t));
  const Vec in_quadrant = select(steep, pi / 2 - in_octant, in_octant);
  return copy_sign(select(has_sign_bit(x), pi - in_quadrant, in_quadrant), y);
}

}  // namespace ingot::codegen::maths
