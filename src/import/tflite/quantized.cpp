#include "import/tflite/quantized.h"

#include <cmath>

#include "ops/integer_products.h"
#include "ops/maths.h"
#include "ops/normalization.h"

namespace ingot::tflite {
namespace {

std::pair<float, float> bounds_of(schema::Activation activation) {
  using enum schema::Activation;
  switch (activation) {
    case NONE: return {-INFINITY, INFINITY};
    case RELU: return {0.0F, INFINITY};
    case RELU_N1_TO_1: return {-1.0F, 1.0F};
    case RELU6: return {0.0F, 6.0F};
    case TANH:
    case SIGN_BIT: fail("the fused activation {} is not supported", schema::EnumNameActivation(activation));
  }
  fail("the fused activation {} is unknown", static_cast<int>(activation));
}

Value along_channels(const Tensor& vector, int axis, Value x) {
  if (vector.size() == 1) return constant(vector.reshaped({}));
  require_equal(x.dim(normalize_axis(axis, x.rank())), vector.size(),
                fmt::format("{} scales do not fit axis {} of the shape {}", vector.size(), axis, x.shape()));
  return along_axis(constant(vector), axis, x.rank());
}

// int8 results are made as uint8, which is how the next layer wants them.
Affine as_computed(const Affine& affine) {
  return affine.dtype == DType::I8 ? Affine{DType::U8, affine.scale, affine.zero - INT8_MIN} : affine;
}

// `steps` include the zero point of as_computed(to).
Value clamped_steps(Value steps, const Affine& to, float low, float high) {
  const Affine made = as_computed(to);
  const auto nearest = [&](float real) {
    return static_cast<int64_t>(std::clamp(static_cast<double>(std::round(real / made.scale)) + made.zero,
                                           static_cast<double>(min_integer(made.dtype)),
                                           static_cast<double>(max_integer(made.dtype))));
  };
  return with_signedness(cast(clip(steps, nearest(low), nearest(high)), made.dtype), to.dtype);
}

}  // namespace

Value Affine::centred(Value x) const {
  require(x.dtype() == dtype, "an operand is {} instead of {}", x.dtype(), dtype);
  return less_zero_point(x, integer_scalar(DType::I32, zero));
}

Value Affine::saturated(Value centred, float low, float high) const {
  return clamped_steps(centred + as_computed(*this).zero, *this, low, high);
}

Value Affine::saturated(Value centred, schema::Activation activation) const {
  const auto [low, high] = bounds_of(activation);
  return saturated(centred, low, high);
}

Value Affine::requantized(Value x, const Multiplier& by, schema::Activation activation) const {
  const auto [low, high] = bounds_of(activation);
  const bool rectified = low == 0 || zero == min_integer(dtype);
  return clamped_steps(rescale(x, by, rectified, as_computed(*this).zero), *this, low, high);
}

Value ChannelAffine::scales_for(Value x) const {
  return along_channels(Tensor::from_reals(DType::F32, {std::ssize(scales)}, {scales.begin(), scales.end()}),
                        axis, x);
}

Value ChannelAffine::zeros_for(Value x) const {
  return along_channels(Tensor::from_integers(DType::I32, {std::ssize(zeros)}, zeros), axis, x);
}

bool is_quantized(const schema::Tensor& tensor) {
  using enum schema::TensorType;
  const schema::Quantization* parameters = tensor.quantization();
  return (tensor.type() == INT8 || tensor.type() == UINT8 || tensor.type() == INT16) && parameters &&
         (flatbuffers::VectorLength(parameters->scales()) > 0 || parameters->scheme() != 0);
}

ChannelAffine channel_affine_of(const schema::Tensor& tensor) {
  const std::string name = flatbuffers::GetString(tensor.name());
  require(is_quantized(tensor), "'{}' is {} without a scale, where a quantised tensor is needed", name,
          type_name(tensor));
  const schema::Quantization& parameters = *tensor.quantization();
  require(parameters.scheme() == 0, "'{}' is quantised in blocks or by a custom scheme", name);
  ChannelAffine result{list_of<float>(parameters.scales()), list_of<int64_t>(parameters.zero_points()),
                       parameters.axis()};
  require(result.zeros.size() == result.scales.size() || result.zeros.size() == 1,
          "'{}' has {} scales but {} zero points", name, result.scales.size(), result.zeros.size());
  for (const float scale : result.scales)
    require(std::isfinite(scale) && scale >= 0, "'{}' has the scale {}", name, scale);
  for (const int64_t zero : result.zeros)
    require(wrap_to(dtype_of(tensor), zero) == zero, "'{}' has the zero point {}", name, zero);
  return result;
}

Affine affine_of(const schema::Tensor& tensor) {
  const ChannelAffine channels = channel_affine_of(tensor);
  require(channels.scales.size() == 1 && channels.scales[0] > 0, "'{}' must have one scale, above zero",
          flatbuffers::GetString(tensor.name()));
  return {dtype_of(tensor), channels.scales[0], static_cast<int>(channels.zeros[0])};
}

Affine byte_affine_of(const schema::Tensor& tensor) {
  const Affine affine = affine_of(tensor);
  require(size_of(affine.dtype) == 1, "this op is not supported on quantised {}", affine.dtype);
  return affine;
}

Value dequantized(Value x, const schema::Tensor& declared) {
  if (is_float(x.dtype())) return cast(x, DType::F32);
  const ChannelAffine affine = channel_affine_of(declared);
  return cast(cast(x, DType::I32) - affine.zeros_for(x), DType::F32) * affine.scales_for(x);
}

Value activate(Value x, schema::Activation activation) {
  const auto [low, high] = bounds_of(activation);
  if (std::isinf(low)) return x;
  return std::isinf(high) ? relu(x) : clip(x, static_cast<int>(low), static_cast<int>(high));
}

Value activate_cell(Value x, schema::Activation activation) {
  return activation == schema::Activation::TANH ? tanh(x) : activate(x, activation);
}

Value through_table(Value x, const std::function<Value(Value)>& function) {
  constexpr int kEntries = 256;
  Tensor bytes(DType::U8, {kEntries});
  for (int i = 0; i < kEntries; ++i) bytes.set_integer(i, i);
  require(size_of(x.dtype()) == 1 && is_integer(x.dtype()), "an operand is {} instead of bytes", x.dtype());
  return gather(function(constant(bytes.reinterpreted(x.dtype()))), {cast(x, DType::U8)}, 0);
}

Value through_table(Value x, const Affine& from, const Affine& to,
                    const std::function<float(float)>& function) {
  const float inverse = 1 / to.scale;
  return through_table(x, [&](Value all) {
    const Value steps = mapped(cast(from.centred(all), DType::F32), [&](float centred) {
      return std::round(function(from.scale * centred) * inverse);
    });
    return to.saturated(cast(clip(steps, INT16_MIN, INT16_MAX), DType::I32));
  });
}

Value mapped(Value reals, const std::function<float(float)>& function) {
  Tensor table = constant_of(reals).clone();
  for (int64_t i = 0; i < table.size(); ++i) table.set_real(i, function(static_cast<float>(table.real(i))));
  return constant(table);
}

}  // namespace ingot::tflite
