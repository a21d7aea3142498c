#include "import/tflite/products.h"

#include "ops/integer_products.h"
#include "ops/maths.h"

namespace ingot::tflite {
namespace {

constexpr int kSignBit = 128;

// Vector units multiply unsigned by signed bytes. The zero points come out as sums of either operand.
Value byte_products(const Layer& layer, Value x, Value zero, Value weights, int weight_zero, Value bias) {
  require_equal(x.dim(-1), weights.dim(-1),
                fmt::format("weights of shape {} do not fit the shape {}", weights.shape(), x.shape()));
  if (x.dtype() == DType::I8) zero = zero + kSignBit;
  if (weights.dtype() == DType::U8) weight_zero -= kSignBit;
  x = with_signedness(x, DType::U8);
  weights = with_signedness(weights, DType::I8);
  const Value fill = cast(zero, DType::U8);
  const Value shift = zero * sum(cast(weights, DType::I32) - weight_zero, axis_range(1, weights.rank()));
  const Value offset = bias ? bias - shift : -shift;
  if (weight_zero == 0) return layer.multiply(x, weights, fill) + offset;
  // Both products read the same padded copy of x.
  const auto multiply = [&](Value by) { return layer.multiply(in_fours(x), in_fours(by), fill); };
  const Value ones = full({DType::I8, joined(Shape{1}, part(weights.shape(), 1))}, 1);
  const Value products = multiply(weights) + offset;
  return products - multiply(ones) * weight_zero;
}

struct QuantizedRows {
  Value bytes, scale, zero;
};

QuantizedRows quantize_symmetric(Value x, const Axes& axes) {
  const Value range = reduce(ScalarOp::Max, abs(x), axes, true);
  const Value steps = round_half_away(x * select(equal(range, 0), 0, 127 / range));
  return {cast(clip(cast(steps, DType::I32), -127, 127), DType::I8), range / 127,
          integer_scalar(DType::I32, 0)};
}

// The zero point is found in float64, from the end of the range that is nearer to it.
QuantizedRows quantize_asymmetric(Value x, const Axes& axes) {
  const Value low = cast(minimum(reduce(ScalarOp::Min, x, axes, true), 0), DType::F64);
  const Value high = cast(maximum(reduce(ScalarOp::Max, x, axes, true), 0), DType::F64);
  const Value step = select(equal(low, high), 1, (high - low) / 255);
  const Value exact = select(128 - low / step < 127 + high / step, -128 - low / step, 127 - high / step);
  const Value zero = cast(round_half_away(clip(exact, -128, 127)), DType::F32);
  const Value scale = cast(step, DType::F32);
  const Value steps = cast(round_half_away(x * (1 / scale)) + zero, DType::I32);
  return {cast(clip(steps, -128, 127), DType::I8), scale, cast(zero, DType::I32)};
}

}  // namespace

Layer matrix_layer() {
  return {[](Value x, Value weights, Value /*padding*/) {
    if (x.dtype() == DType::U8) std::tie(x, weights) = std::pair(in_fours(x), in_fours(weights));
    const int last = x.rank() - 1;
    return contract(x, axis_range(0, x.rank()), weights, {x.rank(), last},
                    joined(axis_range(0, last), Axes{x.rank()}));
  }};
}

Value integer_products(const Layer& layer, Value x, Value zero, Value weights, int weight_zero, Value bias) {
  for (const DType dtype : {x.dtype(), weights.dtype()})
    require(dtype == DType::I8 || dtype == DType::U8, "quantised products of {} are not supported", dtype);
  require(!bias || bias.dtype() == DType::I32, "the bias of quantised products must be int32");
  if (layer.is_dense) return byte_products(layer, x, zero, weights, weight_zero, bias);
  const Value products = layer.multiply(less_zero_point(x, zero), cast(weights, DType::I32) - weight_zero,
                                        integer_scalar(DType::I32, 0));
  return bias ? shifted_integers(products, bias) : products;
}

Value hybrid_products(const Layer& layer, Value x, int first_axis, bool asymmetric, Value weights,
                      Value scales) {
  require(x.dtype() == DType::F32 && weights.dtype() == DType::I8,
          "{} weights for {} inputs are not supported", weights.dtype(), x.dtype());
  const Axes axes = axis_range(normalize_axis(first_axis, x.rank()), x.rank());
  const QuantizedRows rows = asymmetric ? quantize_asymmetric(x, axes) : quantize_symmetric(x, axes);
  return cast(integer_products(layer, rows.bytes, rows.zero, weights), DType::F32) * (rows.scale * scales);
}

std::vector<float> symmetric_scales(const schema::Tensor& declared, Value weights, int output_axis) {
  const ChannelAffine affine = channel_affine_of(declared);
  require(std::ranges::count(affine.zeros, 0) == std::ssize(affine.zeros),
          "these weights cannot have a zero point");
  require(affine.scales.size() == 1 ||
              (affine.axis == output_axis && weights.dim(output_axis) == std::ssize(affine.scales)),
          "weights must have one scale, or one for each output channel");
  return affine.scales;
}

Value scale_vector(const std::vector<float>& scales) {
  return real_vector(DType::F32, {scales.begin(), scales.end()});
}

}  // namespace ingot::tflite
