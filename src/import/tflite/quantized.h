#pragma once

#include "import/tflite/file.h"
#include "import/tflite/fixed_point.h"

// The scales and zero points of tensors, and the ways into and out of their integers.
namespace ingot::tflite {

// The real number is scale * (integer - zero).
struct Affine {
  DType dtype;
  float scale;
  int zero;

  // As int32, less the zero point.
  Value centred(Value x) const;
  // The reverse of centred(). It clamps to the type, and as a fused activation would.
  Value saturated(Value centred, schema::Activation activation = schema::Activation::NONE) const;
  // Likewise, but to the integers that are nearest to two real bounds.
  Value saturated(Value centred, float low, float high) const;
  Value requantized(Value x, const Multiplier& by,
                    schema::Activation activation = schema::Activation::NONE) const;

  bool operator==(const Affine&) const = default;
};

struct ChannelAffine {
  std::vector<float> scales;  // One for each position along the axis, or one for all.
  std::vector<int64_t> zeros;
  int axis;

  // Shaped to broadcast against x.
  Value scales_for(Value x) const;
  Value zeros_for(Value x) const;
};

// Whether it has a scale, and is of a type for which the kernels heed one.
bool is_quantized(const schema::Tensor& tensor);
// These throw an Error unless the tensor's parameters are sound.
ChannelAffine channel_affine_of(const schema::Tensor& tensor);
Affine affine_of(const schema::Tensor& tensor);
// For an op that has only 8-bit kernels here.
Affine byte_affine_of(const schema::Tensor& tensor);

Value dequantized(Value x, const schema::Tensor& declared);

// A fused activation on real numbers or plain integers.
Value activate(Value x, schema::Activation activation);
// Recurrent ops may also have TANH.
Value activate_cell(Value x, schema::Activation activation);

// Applies a function to 8-bit integers through a table. It is given all 256 of them, as a constant.
Value through_table(Value x, const std::function<Value(Value)>& function);
// A table of a real function, computed and rounded as TFLite's are.
Value through_table(Value x, const Affine& from, const Affine& to,
                    const std::function<float(float)>& function);
// A float32 constant with a function applied to each element.
Value mapped(Value reals, const std::function<float(float)>& function);

}  // namespace ingot::tflite
