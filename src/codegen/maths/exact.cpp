// The functions whose results are exact, or rounded as IEEE 754 prescribes.
#include "codegen/maths/maths.h"

namespace ingot::codegen::maths {
namespace {

// A finite magnitude as mantissa * 2^(field - bias - mantissa_bits), in uint64s.
struct Unpacked {
  Vec mantissa, field;
};

Unpacked unpack(const Vec& magnitude) {
  const Vec bits = convert(unsigned_bits(magnitude), DType::U64);
  const Vec field = greater(bits >> mantissa_bits(magnitude), 1);
  return {bits - ((field - 1) << mantissa_bits(magnitude)), field};
}

constexpr int kHalfToSingleBias = (127 - 15) << 23;

}  // namespace

Vec round_even(const Vec& x) {
  if (x.builder->cpu().has_rounding) return round_even_instruction(x);
  const double shifter = least_whole(x);
  return select(abs(x) < shifter, copy_sign((abs(x) + shifter) - shifter, x), x);
}

Vec floor(const Vec& x) {
  if (x.builder->cpu().has_rounding) return floor_instruction(x);
  const Vec nearest = round_even(x);
  return select(nearest > x, nearest - 1.0, nearest);
}

// Long division of the mantissas, as many bits at a time as a uint64 has to spare.
Vec fmod(const Vec& x, const Vec& y) {
  const Vec defined = (abs(x) < kInfinity) & (abs(y) > 0.0);
  const Vec divides = defined & (abs(x) >= abs(y));
  const Unpacked dividend = unpack(select(divides, abs(x), 1.0));
  const Unpacked divisor = unpack(select(divides, abs(y), 1.0));
  const Vecs last = x.builder->loop_while(
      {dividend.mantissa, dividend.field - divisor.field, x.builder->integer(1, DType::Bool)},
      [](const Vecs& carried) { return carried[2]; },
      [&](const Vecs& carried) {
        const Vec step = lesser(carried[1], 63 - mantissa_bits(x));
        const Vec raised = carried[0] << step;
        const Vec left = carried[1] - step;
        return Vecs{raised - raised / divisor.mantissa * divisor.mantissa, left, any(left > 0)};
      });
  const DType word = signed_of_size(size_of(x.dtype));
  const Vec fraction = convert(convert(last[0], word), x.dtype) * (1 / least_whole(x));
  const Vec remainder = copy_sign(fraction * power_of_two(convert(divisor.field, word)), x);
  return select(divides, remainder, select(defined, x, kNan));
}

Vec half_to_single(const Vec& x) {
  if (x.dtype == DType::F16 && x.builder->cpu().converts_halves) return convert_half_instruction(x);
  const Vec bits = convert(bits_as(x, DType::U16), DType::I32);
  if (x.dtype == DType::BF16) return bits_as(bits << 16, DType::F32);
  const Vec magnitude = bits & 0x7fff;
  const Vec rebiased = (magnitude << 13) + kHalfToSingleBias;
  const Vec normal = select(magnitude < 0x7c00, rebiased, rebiased + kHalfToSingleBias);
  const Vec subnormal = signed_bits(convert(magnitude, DType::F32) * 0x1p-24);
  return bits_as(select(magnitude < 0x400, subnormal, normal) | ((bits ^ magnitude) << 16), DType::F32);
}

Vec single_to_half(const Vec& x, DType half) {
  if (half == DType::F16 && x.builder->cpu().converts_halves) return convert_half_instruction(x);
  const Vec a = abs(x);
  const Vec bits = signed_bits(a);
  const auto rounded_off = [](const Vec& value, int count) {
    return (value + ((1 << (count - 1)) - 1) + ((value >> count) & 1)) >> count;
  };
  Vec magnitude;
  if (half == DType::BF16) {
    magnitude = select(is_nan(x), 0x7fc0, rounded_off(bits, 16));
  } else {
    // The last place of 0.5 is that of float16's subnormals, so the addition rounds to them.
    const Vec subnormal = signed_bits(a + 0.5) - signed_bits(x.like(0.5));
    const Vec normal = lesser(rounded_off(bits - kHalfToSingleBias, 13), 0x7c00);
    magnitude = select(is_nan(x), 0x7e00, select(a < 0x1p-14, subnormal, normal));
  }
  return bits_as(convert(magnitude | ((signed_bits(x) >> 16) & 0x8000), DType::U16), half);
}

}  // namespace ingot::codegen::maths
