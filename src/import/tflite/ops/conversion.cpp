// Ops that change a tensor's type, including into and out of complex numbers.
#include <cmath>

#include "import/tflite/op_table.h"
#include "import/tflite/quantized.h"
#include "ops/fourier.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tflite {
namespace {

Value quantize_tensor(const Call& c) {
  const Value x = c[0];
  if (!is_float(x.dtype())) {
    const Affine in = affine_of(c.declared(0));
    const Affine out = affine_of(c.output());
    return out.requantized(in.centred(x), multiplier_of(static_cast<double>(in.scale) / out.scale));
  }
  const ChannelAffine out = channel_affine_of(c.output());
  const DType dtype = c.output_dtype();
  const Value steps = round_half_away(x / out.scales_for(x)) + cast(out.zeros_for(x), DType::F32);
  return cast(cast(clip(steps, min_integer(dtype), max_integer(dtype)), DType::I32), dtype);
}

// LiteRT clamps a float to an integer type's range, and takes NaN to lie above it.
Value convert_elements(const Call& c) {
  const DType dtype = c.output_dtype();
  const Value converted = saturating_cast(c[0], dtype);
  if (!is_float(c[0].dtype()) || !is_integer(dtype)) return converted;
  return select(is_nan(widen(c[0])), highest(dtype), converted);
}

Value fake_quantize(const Call& c) {
  const auto& o = c.options<schema::FakeQuantOptions>();
  require(!o.narrow_range(), "a narrow range is not supported");
  require(o.bits() >= 2 && o.bits() <= 16 && o.min() < o.max(), "cannot quantise [{}, {}] to {} bits",
          o.min(), o.max(), o.bits());
  // The range moves so that zero is one of its steps.
  const auto steps = static_cast<float>((1 << o.bits()) - 1);
  const float step = (o.max() - o.min()) / steps;
  const float zero = std::round(std::clamp(-o.min() / step, 0.0F, steps));
  const float low = -zero * step;
  return round_half_away((clip(c[0], low, (steps - zero) * step) - low) * (1 / step)) * step + low;
}

Value reinterpret_bytes(const Call& c) {
  require(c[0].dtype() != DType::Bool && c.output_dtype() != DType::Bool, "this op is not supported on bool");
  return reinterpret(c[0], c.output_dtype());
}

Complex fourier_2d(const Call& c) {
  Value x = c[0];
  const std::vector<int64_t> lengths = integers_of(c[1]);
  require(x.dtype() == DType::F32 && x.rank() >= 2 && lengths.size() == 2 && std::ranges::min(lengths) > 0,
          "cannot transform {} with the lengths {}", x.type().text(), shape_of(lengths));
  const int rows = x.rank() - 2;
  for (const int i : {0, 1}) x = pad_with_zeros(x, rows + i, 0, lengths[i] - x.dim(rows + i));
  return fft(real_fft(x, rows + 1), rows);
}

Op complex_part(std::string_view name, Value (*part_of)(const Complex&)) {
  return {name, [part_of](const Call& c) { return part_of(c.input_as<Complex>(0)); }};
}

}  // namespace

Ops conversion_ops() {
  using enum Handling;
  return {
      {"BITCAST", reinterpret_bytes, Quantized},
      {"CAST", convert_elements, Quantized},
      {"DEQUANTIZE", [](const Call& c) { return dequantized(c[0], c.declared(0)); }, Quantized},
      {"FAKE_QUANT", fake_quantize},
      {"QUANTIZE", quantize_tensor, Quantized},
      {"RFFT2D", fourier_2d},
      complex_part("COMPLEX_ABS", [](const Complex& z) { return hypot(z.re, z.im); }),
      complex_part("IMAG", [](const Complex& z) { return z.im; }),
      complex_part("REAL", [](const Complex& z) { return z.re; }),
  };
}

}  // namespace ingot::tflite
