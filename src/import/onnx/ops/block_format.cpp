// DequantizePacked, for GGUF's formats but those that need its large codebooks.
#include <cmath>

#include "import/onnx/op_table.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

// Reads the fields of all blocks at once. Each result is [blocks, elements], and integers are int32.
class Blocks {
 public:
  explicit Blocks(Value bytes) : bytes_(bytes) {}

  Value bytes(int offset, int count) const { return cast(slice(bytes_, 1, offset, count), DType::I32); }
  Value signed_bytes(int offset, int count) const {
    return cast(cast(bytes(offset, count), DType::I8), DType::I32);
  }
  Value half(int offset) const { return widen(bitcast(cast(pair(offset), DType::U16), DType::F16)); }
  Value single(int offset) const { return bitcast(pair(offset) | (pair(offset + 2) << 16), DType::F32); }

  // Fields of `bits` bits. Each `run` of bytes gives the lowest field of all its bytes, then the next, and so
  // on.
  Value fields(int offset, int count, int bits, int run) const {
    const Value runs = split_axis(bytes(offset, count), 1, {count / run, 1, run});
    const Value shifts = expand_dims(iota(DType::I32, 8 / bits) * bits, 1);
    return merge_axes((runs >> shifts) & ((1 << bits) - 1), 1, 3);
  }

  // Each byte is a fraction of 256, whose first digits in base 3 are read in the order of fields().
  Value ternary(int offset, int count, int digits) const {
    const Value powers = constant(Tensor::from_integers(DType::I32, {5, 1}, {1, 3, 9, 27, 81}));
    const Value fractions = (expand_dims(bytes(offset, count), 1) * slice(powers, 0, 0, digits)) & 255;
    return merge_axes((fractions * 3) >> 8, 1, 2);
  }

 private:
  Value pair(int offset) const { return bytes(offset, 1) | (bytes(offset + 1, 1) << 8); }

  Value bytes_;
};

// Each factor serves an equal share of the codes.
Value times(Value factors, Value codes) {
  return repeat_elements(factors, 1, floor_div(codes.dim(1), factors.dim(1))) * cast(codes, DType::F32);
}

// The K formats with a scale and a minimum for each part of a block, both in steps of their own.
Value scaled_above_minima(const Blocks& b, int steps_offset, Value scales, Value minima, Value codes) {
  const Value floors = times(b.half(steps_offset + 2), minima);
  return times(times(b.half(steps_offset), scales), codes) -
         repeat_elements(floors, 1, floor_div(codes.dim(1), floors.dim(1)));
}

// Eight scales and eight minima of 6 bits share twelve bytes.
Value with_six_bit_scales(const Blocks& b, Value codes) {
  const auto eight = [&](int offset, int shift) {
    const Value own = b.bytes(offset, 4);
    return concat({own & 63, ((b.bytes(12, 4) >> shift) & 15) | ((own >> 6) << 4)}, 1);
  };
  return scaled_above_minima(b, 0, eight(4, 0), eight(8, 4), codes);
}

Value level_of(const Extents& levels, Value codes) {
  return gather(integer_vector(DType::I32, levels), {codes}, 0);
}
Value nonlinear_level(Value codes) {
  return level_of({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, codes);
}
// Twice the value of a float with 2 bits of exponent and 1 of fraction.
Value doubled_float4(Value codes) {
  return level_of({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes);
}

Value scale_of(Value bytes, double (*decode)(int)) {
  Tensor scales(DType::F32, {256});
  for (int byte = 0; byte < 256; ++byte) scales.set_real(byte, decode(byte));
  return gather(constant(scales), {bytes}, 0);
}
double halved_power_of_two(int byte) { return std::ldexp(0.5, byte - 127); }
// 4 bits of exponent and 3 of fraction. Its NaN counts as 0.
double halved_float8(int byte) {
  const int exponent = byte >> 3 & 15, fraction = byte & 7;
  return byte == 127 ? 0 : std::ldexp(exponent == 0 ? fraction : 8 + fraction, std::max(exponent, 1) - 11);
}

Value five_bit_codes(const Blocks& b, int offset) {
  return b.fields(offset + 4, 16, 4, 16) | (b.fields(offset, 4, 1, 1) << 4);
}

struct BlockFormat {
  std::string_view name;
  int64_t elements, bytes;
  Value (*decode)(const Blocks&);
};

constexpr BlockFormat kBlockFormats[] = {
    {"gguf:q1_0", 128, 18, [](const Blocks& b) { return times(b.half(0), b.fields(2, 16, 1, 1) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](const Blocks& b) { return times(b.half(0), b.fields(2, 16, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](const Blocks& b) { return times(b.half(0), b.fields(2, 16, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](const Blocks& b) { return times(b.half(0), b.fields(4, 16, 4, 16)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return times(b.half(0), five_bit_codes(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](const Blocks& b) { return times(b.half(0), five_bit_codes(b, 4)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return times(b.half(0), b.signed_bytes(2, 32)); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return times(b.half(0), b.signed_bytes(4, 32)); }},
    {"gguf:q2_k", 256, 84,
     [](const Blocks& b) {
       return scaled_above_minima(b, 80, b.bytes(0, 16) & 15, b.bytes(0, 16) >> 4, b.fields(16, 64, 2, 32));
     }},
    {"gguf:q3_k", 256, 110,
     [](const Blocks& b) {
       const Value scales = (b.fields(96, 8, 4, 8) | (b.fields(104, 4, 2, 4) << 4)) - 32;
       return times(times(b.half(108), scales),
                    (b.fields(32, 64, 2, 32) | (b.fields(0, 32, 1, 32) << 2)) - 4);
     }},
    {"gguf:q4_k", 256, 144, [](const Blocks& b) { return with_six_bit_scales(b, b.fields(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks& b) {
       return with_six_bit_scales(b, b.fields(48, 128, 4, 32) | (b.fields(16, 32, 1, 32) << 4));
     }},
    {"gguf:q6_k", 256, 210,
     [](const Blocks& b) {
       const Value codes = (b.fields(0, 128, 4, 64) | (b.fields(128, 64, 2, 32) << 4)) - 32;
       return times(times(b.half(208), b.signed_bytes(192, 16)), codes);
     }},
    {"gguf:q8_k", 256, 292, [](const Blocks& b) { return times(b.single(0), b.signed_bytes(4, 256)); }},
    {"gguf:iq4_nl", 32, 18,
     [](const Blocks& b) { return times(b.half(0), nonlinear_level(b.fields(2, 16, 4, 16))); }},
    {"gguf:iq4_xs", 256, 136,
     [](const Blocks& b) {
       const Value scales = (b.fields(4, 4, 4, 1) | (b.fields(2, 2, 2, 1) << 4)) - 32;
       return times(times(b.half(0), scales), nonlinear_level(b.fields(8, 128, 4, 16)));
     }},
    {"gguf:tq1_0", 256, 54,
     [](const Blocks& b) {
       return times(b.half(52),
                    concat({b.ternary(0, 32, 5), b.ternary(32, 16, 5), b.ternary(48, 4, 4)}, 1) - 1);
     }},
    {"gguf:tq2_0", 256, 66, [](const Blocks& b) { return times(b.half(64), b.fields(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](const Blocks& b) {
       return times(scale_of(b.bytes(0, 1), halved_power_of_two), doubled_float4(b.fields(1, 16, 4, 16)));
     }},
    {"gguf:nvfp4", 64, 36,
     [](const Blocks& b) {
       return times(scale_of(b.bytes(0, 4), halved_float8), doubled_float4(b.fields(4, 32, 4, 8)));
     }},
};

Value lower_dequantize_packed(const Call& c) {
  const std::string name = c.text("format");
  const BlockFormat* format = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  require(format != std::end(kBlockFormats), "the format '{}' is not supported", name);
  const Extents sizes = c.integers("shape");
  const Shape shape = shape_of(sizes);
  require(!sizes.empty() && std::ranges::min(sizes) >= 0 && sizes.back() % format->elements == 0,
          "blocks of {} do not make the shape {}", format->elements, shape);
  require(c[0].dtype() == DType::U8, "the op takes uint8, not {}", c[0].dtype());
  const Blocks blocks(reshape(c[0], {floor_div(product(shape), format->elements), format->bytes}));
  return cast(reshape(format->decode(blocks), shape), c.dtype("output_dtype", DType::F32));
}

}  // namespace

Ops block_format_ops() { return {{"DequantizePacked", Takes::Anything, lower_dequantize_packed}}; }

}  // namespace ingot::onnx
