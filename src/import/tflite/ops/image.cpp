// Pooling, resizing, and normalising across channels.
#include "import/tflite/op_table.h"
#include "import/tflite/ops/windows.h"
#include "import/tflite/quantized.h"
#include "ops/array_ops.h"
#include "ops/maths.h"
#include "ops/normalization.h"
#include "ops/ordering.h"

namespace ingot::tflite {
namespace {

Op pooling(std::string_view name, Value (*pool)(Value, const Windows&), Handling handling) {
  const auto lower = [pool](const Call& c) {
    const auto& o = c.options<schema::Pool2DOptions>();
    const Value x = c[0];
    require(x.rank() == 4, "cannot pool the shape {}", x.shape());
    const Windows windows{placed({1, o.height(), o.stride_h()}, x.dim(1), o.padding()),
                          placed({2, o.width(), o.stride_w()}, x.dim(2), o.padding())};
    if (is_float(x.dtype())) return activate(pool(x, windows), o.activation());
    // The kernels pool the raw integers.
    const Affine out = affine_of(c.output());
    const Value pooled = cast(pool(x, windows), x.dtype());
    return o.activation() == schema::Activation::NONE ? pooled
                                                      : out.saturated(out.centred(pooled), o.activation());
  };
  return {name, lower, handling};
}

Value pool_maxima(Value x, const Windows& windows) {
  return max_pool(with_finite_start(ScalarOp::Max, x), windows);
}

Value pool_averages(Value x, const Windows& windows) {
  if (is_float(x.dtype())) return average_pool(x, windows);
  const Value totals = sum_pool(cast(x, DType::I32), windows);
  const bool is_padded = std::ranges::any_of(windows, [](const Window& window) { return window.after != 0; });
  const Value counts = is_padded ? sum_pool(full({DType::I32, {1, x.dim(1), x.dim(2), 1}}, 1), windows)
                                 : size_scalar(windows[0].taps * windows[1].taps, DType::I32);
  return select(totals > 0, totals + (counts >> 1), totals - (counts >> 1)) / counts;
}

Value pool_norms(Value x, const Windows& windows) { return sqrt(average_pool(square(x), windows)); }

template <class Options>
Sampling sampling_from(const Call& c) {
  return sampling_by_flags(c.options<Options>().align_corners(), c.options<Options>().half_pixel_centers());
}

// Coordinates and weights have ten bits after the point, and each axis adds them to the result.
Value interpolate_integers(Value x, int axis, const Dim& size, Sampling sampling) {
  constexpr int kOne = 1 << 10;
  const Value from = size_scalar(x.dim(axis), DType::I32);
  const Value to = size_scalar(size, DType::I32);
  const auto ratio = [](Value a, Value b) { return (a * kOne + b / 2) / b; };
  const Value step = sampling == Sampling::AlignCorners
                         ? select(to > 1, ratio(from - 1, to - 1), ratio(from, to))
                         : ratio(from, to);
  Value places = iota(DType::I32, size) * step;
  if (sampling == Sampling::HalfPixel) places = places + (step / 2 - kOne / 2);
  const Value low = maximum(places / kOne, 0);
  const Value weight = along_axis(places - low * kOne, axis, x.rank());
  return gather(x, {low}, axis) * (kOne - weight) + gather(x, {(places + (kOne - 1)) / kOne}, axis) * weight;
}

Value resize_smoothly(const Call& c) {
  const Sampling sampling = sampling_from<schema::ResizeBilinearOptions>(c);
  const DType dtype = c[0].dtype();
  if (is_float(dtype)) return resize_bilinear(c[0], c[1], sampling);
  // The uint8 kernel truncates a float32 sum, so its result depends on how that was compiled.
  require(dtype == DType::I8, "this op is not supported on {}", dtype);
  const Value sums = resize_image(cast(c[0], DType::I32), c[1], [&](Value x, int axis, const Dim& size) {
    return interpolate_integers(x, axis, size, sampling);
  });
  return cast(rounding_shift(sums, 20), dtype);
}

Value normalize_locally(const Call& c) {
  const auto& o = c.options<schema::LocalResponseNormalizationOptions>();
  require(o.radius() >= 0, "the radius is negative");
  return normalize_response(c[0], c[0].rank() - 1, {o.radius(), o.radius(), o.bias(), o.alpha(), o.beta()});
}

Value normalize_length(const Call& c) {
  require(c.options<schema::L2NormOptions>().activation() == schema::Activation::NONE,
          "a fused activation is not supported");
  const Value x = c[0];
  if (is_float(x.dtype())) return x / maximum(sqrt(sum(square(x), {-1}, true)), 1e-6);
  const Affine out = byte_affine_of(c.output());
  require(out.scale == 1.0F / 128 && out.zero == min_integer(out.dtype) + 128,
          "its output must span [-1, 1)");
  const Value centred = byte_affine_of(c.declared(0)).centred(x);
  const Multiplier inverse = inverse_square_root(sum(centred * centred, {-1}, true));
  if (out.dtype == DType::U8) return out.requantized(centred << 7, inverse);
  return out.requantized(centred, {inverse.mantissa, inverse.exponent + 7});
}

}  // namespace

Ops image_ops() {
  using enum Handling;
  return {
      pooling("AVERAGE_POOL_2D", pool_averages, Quantized),
      pooling("L2_POOL_2D", pool_norms, Plain),
      pooling("MAX_POOL_2D", pool_maxima, Quantized),
      {"L2_NORMALIZATION", normalize_length, Quantized},
      {"LOCAL_RESPONSE_NORMALIZATION", normalize_locally},
      {"RESIZE_BILINEAR", resize_smoothly, Quantized},
      {"RESIZE_NEAREST_NEIGHBOR",
       [](const Call& c) {
         return resize_nearest(c[0], c[1], sampling_from<schema::ResizeNearestNeighborOptions>(c));
       },
       Quantized},
  };
}

}  // namespace ingot::tflite
