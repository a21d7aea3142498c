// Layers with weights. Each says how it multiplies, and weigh() does that in the types of the model.
#include "import/tflite/op_table.h"
#include "import/tflite/ops/windows.h"
#include "import/tflite/products.h"
#include "ops/array_ops.h"
#include "ops/integer_products.h"
#include "ops/movement.h"
#include "ops/products.h"

namespace ingot::tflite {
namespace {

// The weights are always input 1. The rest differs from op to op.
struct Weighing {
  Value x;
  size_t x_position = 0;
  Value bias;
  schema::Activation activation = schema::Activation::NONE;
  bool is_matrix = false;  // Matrices heed the zero point of int8 weights; convolutions do not.
  bool asymmetric = true;  // How a dynamic-range model quantises x.
};

Value weigh_integers(const Call& c, const Layer& layer, const Weighing& how) {
  const Affine in = byte_affine_of(c.declared(how.x_position));
  const Affine out = byte_affine_of(c.output());
  const Value weights = c[1];
  require(weights.dtype() == in.dtype && out.dtype == in.dtype, "its tensors mix {} with other types",
          in.dtype);
  std::vector<double> factors;
  int weight_zero = 0;
  // The kernels for one scale multiply it in float32, and those for several in float64.
  if (in.dtype == DType::U8 || (how.is_matrix && channel_affine_of(c.declared(1)).scales.size() == 1)) {
    const Affine affine = affine_of(c.declared(1));
    factors.push_back(static_cast<double>(in.scale * affine.scale) / out.scale);
    weight_zero = affine.zero;
  } else {
    for (const double scale : symmetric_scales(c.declared(1), weights, layer.output_axis))
      factors.push_back(in.scale * scale / out.scale);
  }
  const Value sums =
      integer_products(layer, how.x, integer_scalar(DType::I32, in.zero), weights, weight_zero, how.bias);
  return out.requantized(sums, multiplier_of(factors), how.activation);
}

Value weigh(const Call& c, const Layer& layer, Weighing how) {
  const Value weights = c[1];
  if (how.bias) how.bias = reshape(how.bias, {weights.dim(layer.output_axis)});
  if (!is_float(how.x.dtype())) return weigh_integers(c, layer, how);
  const Value sums =
      is_float(weights.dtype())
          ? layer.multiply(how.x, weights, scalar(how.x.dtype(), 0))
          : hybrid_products(layer, how.x, how.is_matrix ? -1 : 1, how.asymmetric, weights,
                            scale_vector(symmetric_scales(c.declared(1), weights, layer.output_axis)));
  return activate(how.bias ? sums + how.bias : sums, how.activation);
}

Value fully_connected(const Call& c) {
  const auto& options = c.options<schema::FullyConnectedOptions>();
  require(options.weights_format() == 0, "shuffled weights are not supported");
  require(flatbuffers::VectorLength(options.quantization_spec()) == 0,
          "a quantisation spec is not supported");
  require(c[1].rank() == 2 && c[1].dim(1) != 0, "the weights cannot have the shape {}", c[1].shape());
  // Leading axes stay apart for as long as they can, so that the batch remains an axis of its own.
  const Dim inputs = c[1].dim(1);
  const bool fits = c[0].rank() > 0 && c[0].dim(-1) == inputs;
  const Value x = fits || options.keep_dims() ? c[0] : reshape_to(c[0], {-1, inputs});
  const Value y = weigh(c, matrix_layer(),
                        {.x = x,
                         .bias = c.optional(2),
                         .activation = options.activation(),
                         .is_matrix = true,
                         .asymmetric = options.asymmetric_inputs()});
  return options.keep_dims() ? y : reshape(y, {product(y.shape(), 0, y.rank() - 1), y.dim(-1)});
}

Value batch_matmul(const Call& c) {
  const auto& options = c.options<schema::BatchMatMulOptions>();
  require(c[0].rank() >= 2 && c[1].rank() >= 2, "cannot multiply the shapes {} and {}", c[0].shape(),
          c[1].shape());
  const bool transposed = options.transpose_b();
  const Layer layer{[&](Value a, Value b, Value /*padding*/) { return matmul(a, b, false, transposed); },
                    c[1].rank() - (transposed ? 2 : 1), false};
  const Value x = options.transpose_a() ? move_axis(c[0], -1, -2) : c[0];
  if (!is_float(x.dtype())) affine_of(c.declared(1));  // There is no kernel for several scales.
  return weigh(c, transposed && c[1].rank() == 2 ? matrix_layer() : layer,
               {.x = x, .is_matrix = true, .asymmetric = options.asymmetric_inputs()});
}

// The filter's taps start at `first_tap`. The windows slide over axes 1, 2, ... of `image`.
Windows filter_windows(const Shape& image, Value filter, int first_tap, schema::Padding padding,
                       const Extents& strides, const Extents& dilations) {
  require(image.size() == strides.size() + 2 && filter.shape().size() == image.size(),
          "a filter of shape {} does not fit the shape {}", filter.shape(), image);
  Windows windows;
  for (int i = 0; i < std::ssize(strides); ++i)
    windows.push_back(
        placed({i + 1, filter.dim(first_tap + i), strides[i], dilations[i]}, image[i + 1], padding));
  return windows;
}

template <class Options>
Windows planar_windows(const Call& c, const Options& o) {
  return filter_windows(c[0].shape(), c[1], 1, o.padding(), {o.stride_h(), o.stride_w()},
                        {o.dilation_h(), o.dilation_w()});
}

Layer convolving(const Windows& windows, int input_axis, int output_axis, bool is_dense) {
  const auto multiply = [=](Value x, Value weights, Value padding) {
    if (x.dtype() == DType::U8) return byte_convolution(x, weights, windows, padding);
    if (x.dtype() == DType::I32)
      return convolution_of_differences(x, {weights, input_axis, output_axis}, windows);
    Windows inside = windows;
    for (Window& window : inside)
      x = pad(x, window.axis, std::exchange(window.before, 0), std::exchange(window.after, 0), padding);
    return convolution(x, {weights, input_axis, output_axis}, inside);
  };
  return {multiply, output_axis, is_dense};
}

Value convolve_2d(const Call& c) {
  const auto& options = c.options<schema::Conv2DOptions>();
  const Windows windows = planar_windows(c, options);
  const bool is_grouped = c[0].dim(3) != c[1].dim(3);
  // A dynamic-range filter whose scales are all equal has a kernel of its own, for symmetric inputs.
  bool asymmetric = is_grouped;
  if (is_quantized(c.declared(1))) {
    const auto [least, most] = std::ranges::minmax(channel_affine_of(c.declared(1)).scales);
    asymmetric |= least != most;
  }
  return weigh(
      c, convolving(windows, 3, 0, !is_grouped),
      {.x = c[0], .bias = c.optional(2), .activation = options.activation(), .asymmetric = asymmetric});
}

Value convolve_depthwise(const Call& c) {
  const auto& options = c.options<schema::DepthwiseConv2DOptions>();
  const Windows windows = planar_windows(c, options);
  require(c[1].dim(0) == 1, "a depthwise filter cannot have the shape {}", c[1].shape());
  return weigh(c, convolving(windows, 0, 3, false),
               {.x = c[0], .bias = c.optional(2), .activation = options.activation()});
}

Windows volume_windows(const Shape& image, Value filter, const schema::Conv3DOptions& o) {
  require(filter.dtype() == DType::F32, "a filter of type {} is not supported", filter.dtype());
  return filter_windows(image, filter, 0, o.padding(), {o.stride_d(), o.stride_h(), o.stride_w()},
                        {o.dilation_d(), o.dilation_h(), o.dilation_w()});
}

Value convolve_3d(const Call& c) {
  const auto& options = c.options<schema::Conv3DOptions>();
  return weigh(c, convolving(volume_windows(c[0].shape(), c[1], options), 3, 4, false),
               {.x = c[0], .bias = c.optional(2), .activation = options.activation()});
}

// `windows` are those of the convolution that leads from the shape in input 0 back to input 2.
Value convolve_transposed(const Call& c, Windows windows, int input_axis, int output_axis,
                          schema::Activation activation) {
  const Shape shape = shape_from(c[0]);
  const Value x = c[2];
  const std::string misfit = fmt::format("the shape {} cannot be made from {}", shape, x.shape());
  require(x.shape().size() == shape.size(), "{}", misfit);
  require_equal(shape[0], x.dim(0), misfit);
  require_equal(shape.back(), c[1].dim(output_axis), misfit);
  for (Window& window : windows) {
    require_at_most(x.dim(window.axis), window.count, misfit);
    window.count = shape[window.axis];
  }
  const auto multiply = [&](Value image, Value weights, Value /*padding*/) {
    return transposed_convolution(image, {weights, input_axis, output_axis}, windows);
  };
  return weigh(c, {multiply, output_axis, false},
               {.x = x, .x_position = 2, .bias = c.optional(3), .activation = activation});
}

Value transpose_2d(const Call& c) {
  const auto& o = c.options<schema::TransposeConvOptions>();
  const Windows windows =
      filter_windows(shape_from(c[0]), c[1], 1, o.padding(), {o.stride_h(), o.stride_w()}, {1, 1});
  return convolve_transposed(c, windows, 3, 0, o.activation());
}

Value transpose_3d(const Call& c) {
  const auto& options = c.options<schema::Conv3DOptions>();
  return convolve_transposed(c, volume_windows(shape_from(c[0]), c[1], options), 4, 3, options.activation());
}

}  // namespace

Ops layer_ops() {
  using enum Handling;
  return {
      {"BATCH_MATMUL", batch_matmul, Quantized},
      {"CONV_2D", convolve_2d, Quantized},
      {"CONV_3D", convolve_3d},
      {"CONV_3D_TRANSPOSE", transpose_3d},
      {"DEPTHWISE_CONV_2D", convolve_depthwise, Quantized},
      {"FULLY_CONNECTED", fully_connected, Quantized},
      {"TRANSPOSE_CONV", transpose_2d, Quantized},
  };
}

}  // namespace ingot::tflite
