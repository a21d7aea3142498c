// The order of the arithmetic is that of TensorFlow's CPU kernels, since it decides which way a value rounds.
#include <cmath>

#include "import/tensorflow/op_table.h"
#include "ops/maths.h"
#include "ops/normalization.h"

namespace ingot::tensorflow {
namespace {

Value fake_quantize(const Call& c, Value low, Value high) {
  const int64_t bits = c.integer("num_bits", 8);
  require(bits >= 2 && bits <= 16, "num_bits must be 2 to 16, not {}", bits);
  const int least = c.flag("narrow_range") ? 1 : 0;
  const int most = (1 << bits) - 1;
  const Value step = (high - low) / (most - least);
  const Value per_unit = (most - least) / (high - low);
  // The range moves so that zero is one of its steps.
  const Value zero = round_half_away(clip(least - low / step, least, most));
  const Value nudged_low = (least - zero) * step;
  const Value shifted = clip(c[0], nudged_low, (most - zero) * step) - nudged_low;
  const Value steps = floor(shifted * per_unit - floor(-nudged_low * per_unit + 0.5) + 0.5);
  return select(equal(low, 0) & equal(high, 0), 0, steps * step);
}

// A bound of the range: one number, or one for each position along the attribute `axis`.
Value range_bound(const Call& c, size_t position) {
  const int64_t axis = c.integer("axis", -1);
  return axis == -1 ? reshape(c[position], {})
                    : along_axis(c[position], normalize_axis(axis, c[0].rank()), c[0].rank());
}

Value quantize_and_back(const Call& c, int64_t bits, bool range_given) {
  const Value x = c[0];
  require(bits >= 1 && bits <= 62, "num_bits must be 1 to 62, not {}", bits);
  const bool is_signed = c.flag("signed_input", true);
  const double most = std::ldexp(1.0, static_cast<int>(bits) - (is_signed ? 1 : 0)) - 1;
  const double least = !is_signed ? 0 : c.flag("narrow_range") ? -most : -most - 1;
  Axes others = axis_range(0, x.rank());
  std::erase(others, c.integer("axis", -1));
  const Value low = range_given ? range_bound(c, 1) : reduce(ScalarOp::Min, x, others, true);
  const Value high = range_given ? range_bound(c, 2) : reduce(ScalarOp::Max, x, others, true);
  if (range_given && c.integer("axis", -1) == -1)
    check_that(low <= high, "the range's minimum is above its maximum");

  const Value from_low = select(least * low > 0, least / low, highest(x.dtype()));
  const Value from_high = select(most * high > 0, most / high, highest(x.dtype()));
  const Value low_decides = from_low < from_high;
  const Value step = select(low_decides, low / least, high / most);
  const Value kept =
      range_given ? clip(x, select(low_decides, low, least * step), select(low_decides, most * step, high))
                  : x;
  const Value scaled = kept * minimum(from_low, from_high);
  return (c.choice("round_mode", {"HALF_TO_EVEN", "HALF_UP"}) == "HALF_UP" ? floor(scaled + 0.5)
                                                                           : round_even(scaled)) *
         step;
}

Value dequantize(const Call& c) {
  require(is_integer(c[0].dtype()), "cannot dequantise {}", c[0].dtype());
  const auto least = static_cast<double>(min_integer(c[0].dtype()));
  const auto most = static_cast<double>(max_integer(c[0].dtype()));
  const Value x = cast(c[0], DType::F32);
  const Value low = range_bound(c, 1);
  const Value high = range_bound(c, 2);
  const Value step = (high - low) / (most - least);
  const std::string mode = c.choice("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"});
  if (mode == "MIN_COMBINED") return (x - least) * step + low;
  if (mode == "MIN_FIRST")
    return select(equal(low, high), low, round_half_away(low / step) * step) - least * step + x * step;
  return x * (least == 0 ? high / most
                         : maximum(low / (c.flag("narrow_range") ? least + 1 : least), high / most));
}

}  // namespace

Ops quantization_ops() {
  return {
      {"Dequantize: mode narrow_range axis dtype",
       [](const Call& c) { return cast(dequantize(c), c.dtype("dtype", DType::F32)); }},
      {"FakeQuantWithMinMaxArgs: min max num_bits narrow_range",
       [](const Call& c) {
         return fake_quantize(c, scalar(DType::F32, c.real("min", -6)), scalar(DType::F32, c.real("max", 6)));
       }},
      {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel: num_bits narrow_range",
       [](const Call& c) { return fake_quantize(c, c[1], c[2]); }},
      {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV4: signed_input num_bits range_given round_mode "
       "narrow_range axis",
       [](const Call& c) { return quantize_and_back(c, c.integer("num_bits", 8), c.flag("range_given")); }},
      {"QuantizeAndDequantizeV3: signed_input range_given narrow_range axis",
       [](const Call& c) { return quantize_and_back(c, integer_of(c[3]), c.flag("range_given", true)); }},
  };
}

}  // namespace ingot::tensorflow
