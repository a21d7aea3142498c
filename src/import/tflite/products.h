#pragma once

#include "import/tflite/quantized.h"

// Sums of products of activations and 8-bit weights, for every kind of layer.
namespace ingot::tflite {

// How a layer multiplies, whatever the types. The result's last axis has the output channels.
struct Layer {
  // `padding` is what lies outside x.
  std::function<Value(Value x, Value weights, Value padding)> multiply;
  int output_axis = 0;  // Of the weights.
  // The output axis comes first, every other is summed, and x shares the last: bytes can be multiplied as
  // such.
  bool is_dense = true;
};

// Multiplies the last axis of x by weights [outputs, inputs].
Layer matrix_layer();

// The int32 sums of (x - zero) * (weights - weight_zero), plus a bias if there is one. `zero` is int32, and
// may differ from row to row.
Value integer_products(const Layer& layer, Value x, Value zero, Value weights, int weight_zero = 0,
                       Value bias = {});

// What dynamic-range models do: float32 activations become bytes, with one scale for each part that spans the
// axes from `first_axis` on, and the products with int8 weights become float32 again.
Value hybrid_products(const Layer& layer, Value x, int first_axis, bool asymmetric, Value weights,
                      Value scales);

// The scales of weights that have no zero point: one for each output channel, or one for all.
std::vector<float> symmetric_scales(const schema::Tensor& declared, Value weights, int output_axis);
Value scale_vector(const std::vector<float>& scales);

}  // namespace ingot::tflite
