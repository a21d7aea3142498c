#include <numbers>

#include "import/tensorflow/op_table.h"
#include "ops/array_ops.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/resize.h"

namespace ingot::tensorflow {
namespace {

Sampling sampling_of(const Call& c) {
  return sampling_by_flags(c.flag("align_corners"), c.flag("half_pixel_centers"));
}

Value coordinates_of(const Call& c, const Dim& from, const Dim& to) {
  return sampling_coordinates(sampling_of(c), sampling_step(sampling_of(c), from, to), to);
}

Value resize_bicubic(const Call& c) {
  // TensorFlow reads the weights from a table with this many entries.
  constexpr int kTableSize = 1024;
  const bool centres = sampling_of(c) == Sampling::HalfPixel;
  return resize_image(cast(c[0], DType::F32), c[1], [&](Value x, int axis, const Dim& size) {
    const Value exact = coordinates_of(c, x.dim(axis), size);
    const Value rounded = floor(exact) + round_even((exact - floor(exact)) * kTableSize) / kTableSize;
    return sample_cubic(x, axis, rounded, centres ? -0.5 : -0.75, centres);
  });
}

// Multiplies an axis by a matrix [new size, old size].
Value resample(Value x, int axis, Value weights) {
  Axes result = axis_range(0, 4);
  result[axis] = 4;
  return contract(x, axis_range(0, 4), weights, {4, axis}, result);
}

Value resize_area(const Call& c) {
  return resize_image(cast(c[0], DType::F32), c[1], [&](Value x, int axis, const Dim& size) {
    // Aligned corners give a single cell the step 0. It is repeated, as it is with the step 1.
    const Value spacing = sampling_step(sampling_of(c), x.dim(axis), size);
    const Value step = select(spacing > 0, spacing, 1);
    const Value places = expand_dims(iota(DType::F32, size), 1);
    const int shared = sampling_of(c) == Sampling::AlignCorners ? 1 : 0;
    const Dim taps = ceil_div(x.dim(axis) - shared, max(size - shared, 1)) + 1;
    const Value cells = floor(places * step) + iota(DType::F32, taps);
    const Value covered =
        with_trailing_axes(minimum(cells + 1, (places + 1) * step) - maximum(cells, places * step), 3 - axis);
    // A gather clamps, so the last cell stands for all beyond it. A cell that is not covered may hold NaN.
    const Value terms = gather(x, {cast(cells, DType::I32)}, axis) * (covered / step);
    return sum(select(covered > 0, terms, 0), {axis + 1});
  });
}

Value lanczos(Value d, double radius) {
  const Value angle = d * std::numbers::pi;
  return select(d > radius, 0,
                select(d <= 1e-3, 1, radius * sin(angle) * sin(angle / radius) / square(angle)));
}

Value filter_weight(const std::string& kernel, Value d) {
  if (kernel.starts_with("lanczos")) return lanczos(d, kernel.back() - '0');
  if (kernel == "gaussian") return select(d >= 1.5, 0, exp(-2 * square(d)));
  if (kernel == "box") return select(d < 0.5, 1, cast(equal(d, 0.5), DType::F32) * 0.5);
  if (kernel == "triangle") return relu(1 - d);
  if (kernel == "keyscubic") return cubic_kernel(d, -0.5);
  const Value outer = ((-7.0 / 18 * d + 2) * d - 10.0 / 3) * d + 16.0 / 9;
  return select(d >= 2, 0, select(d >= 1, outer, (7.0 / 6 * d - 2) * d * d + 8.0 / 9));
}

Value scale_and_translate(const Call& c) {
  const std::string kernel = c.choice("kernel_type", {"lanczos3", "lanczos1", "lanczos5", "gaussian", "box",
                                                      "triangle", "keyscubic", "mitchellcubic"});
  return resize_image(cast(c[0], DType::F32), c[1], [&](Value x, int axis, const Dim& size) {
    const Value step = 1 / take(c[2], 0, axis - 1);
    const Value centres =
        expand_dims((iota(DType::F32, size) + 0.5) * step - step * take(c[3], 0, axis - 1), 1);
    const Value offsets = iota(DType::F32, x.dim(axis)) + 0.5 - centres;
    const Value weights =
        filter_weight(kernel, abs(c.flag("antialias", true) ? offsets * (1 / maximum(step, 1)) : offsets));
    const Value total = sum(weights, {1}, true);
    const Value inside = (centres >= 0) & (centres <= size_as(x.dim(axis), DType::F32)) & ~equal(total, 0);
    return resample(x, axis, select(inside, weights / total, 0));
  });
}

}  // namespace

Ops image_ops() {
  using enum Handling;
  return {
      {"ResizeArea: align_corners", resize_area, Plain},
      {"ResizeBicubic: align_corners half_pixel_centers", resize_bicubic, Plain},
      {"ResizeBilinear: align_corners half_pixel_centers",
       [](const Call& c) { return resize_bilinear(c[0], c[1], sampling_of(c)); }, Plain},
      {"ResizeNearestNeighbor: align_corners half_pixel_centers",
       [](const Call& c) { return resize_nearest(c[0], c[1], sampling_of(c)); }, Moves},
      {"ScaleAndTranslate: kernel_type antialias", scale_and_translate, Plain},
  };
}

}  // namespace ingot::tensorflow
