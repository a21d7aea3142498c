#include <cmath>

#include "import/onnx/op_table.h"
#include "ir/fold.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/resize.h"

namespace ingot::onnx {
namespace {

// Coordinates are float32, as in ONNX Runtime, so that ties between two nearest elements fall the same way.
Value length_of(const Dim& size) { return size_as(size, DType::F32); }

struct ResizedAxis {
  int axis;
  Dim from, to;
  Value scale;
  double roi_start = 0, roi_end = 1;
  Dim fraction = 0;  // Positive if from * scale is more than `to`.
};

ResizedAxis resized_by_scale(int axis, const Dim& from, Value scale) {
  ResizedAxis resized{axis, from, 0, scale};
  if (const std::optional<Tensor> known = known_splat(scale)) {
    require(known->real(0) > 0 && known->real(0) <= limits::kAxisSize, "an axis cannot be scaled by {}",
            known->real(0));
    constexpr int64_t kParts = 256;
    if (const double parts = known->real(0) * kParts; parts == std::floor(parts)) {
      resized.to = floor_div(from * static_cast<int64_t>(parts), kParts);
      resized.fraction = from * static_cast<int64_t>(parts) - resized.to * kParts;
      return resized;
    }
  }
  const Value size = length_of(from) * scale;
  resized.to = dim_of(cast(size, DType::I64));
  require_at_most(0, resized.to, "a scale is negative");
  resized.fraction = dim_of(cast(ceil(size), DType::I64)) - resized.to;
  return resized;
}

std::vector<ResizedAxis> resized_to_sizes(Value x, const Axes& axes, const Shape& sizes,
                                          const std::string& policy) {
  require(sizes.size() == axes.size(), "{} sizes do not fit {} axes", sizes.size(), axes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& from = x.dim(axes[i]);
    require_at_most(0, sizes[i], "a size is negative");
    resized.push_back(
        {axes[i], from, sizes[i], from == sizes[i] ? length_of(1) : length_of(sizes[i]) / length_of(from)});
  }
  if (policy == "stretch" || resized.empty()) return resized;
  Value scale = resized[0].scale;
  for (const ResizedAxis& one : resized)
    scale = policy == "not_larger" ? minimum(scale, one.scale) : maximum(scale, one.scale);
  for (ResizedAxis& one : resized)
    one = {one.axis, one.from, dim_of(cast(floor(scale * length_of(one.from) + 0.5), DType::I64)), scale};
  return resized;
}

// An axis, and the coordinates on it of the result's elements.
struct AxisPlaces {
  int axis;
  Value places;
};

// The two neighbours of each coordinate, and their weights in units of 1 / `whole`.
struct Neighbours {
  std::array<Value, 2> places, weights;

  Neighbours(Value coordinates, const Dim& size, int whole) {
    const Value last = length_of(size - 1), inside = clip(coordinates, 0, last);
    places = {floor(inside), minimum(floor(inside) + 1, last)};
    const Value position = whole == 1 ? inside : floor(inside * whole);
    for (const int side : {0, 1})
      weights[side] =
          select(equal(places[0], places[1]), 0.5 * whole, abs(position - places[1 - side] * whole));
  }
};

// Truncation shows the last bit of the sum, so its terms are ONNX Runtime's, in its order and with its
// roundings.
Value interpolate_integers(Value x, std::vector<AxisPlaces> moved) {
  const bool channels_last = x.rank() == 4 && std::ranges::count(moved, 1, &AxisPlaces::axis) > 0;
  // It interpolates along all spatial axes, resized or not.
  const int spatial = x.rank() == 3 || x.rank() == 5 ? 3 : x.rank() == 2 || x.rank() == 4 ? 2 : 0;
  const int end = channels_last ? 3 : x.rank();
  for (int axis = end - spatial; axis < end; ++axis) {
    if (std::ranges::count(moved, axis, &AxisPlaces::axis) == 0)
      moved.push_back({axis, iota(DType::F32, x.dim(axis))});
  }
  require(moved.size() <= 3, "integers can be interpolated along three axes at most");
  std::ranges::sort(moved, std::greater(), &AxisPlaces::axis);
  const bool fixed_point = channels_last && moved.size() == 2 && size_of(x.dtype()) == 1;
  const int whole = fixed_point ? 1 << 10 : 1;
  const DType dtype = fixed_point ? DType::I32 : size_of(x.dtype()) > 4 ? DType::F64 : DType::F32;

  Value total;
  for (unsigned corner = 0; corner < 1U << moved.size(); ++corner) {
    Value samples = x, weight;
    for (size_t i = 0; i < moved.size(); ++i) {
      const int axis = moved[i].axis;
      const Neighbours neighbours(moved[i].places, x.dim(axis), whole);
      const unsigned side = corner >> i & 1;
      samples = sample_nearest(samples, axis, neighbours.places[side]);
      const Value own = along_axis(cast(neighbours.weights[side], dtype), axis, x.rank());
      weight = weight ? weight * own : own;
    }
    const Value term = unfused_product(weight, cast(samples, dtype));
    total = total ? total + term : term;
  }
  return cast(fixed_point ? total / (whole * whole) : total, x.dtype());
}

class Resizer {
 public:
  // Upsample and the first Resize have one way to place and to round coordinates.
  Resizer(const Call& c, bool legacy)
      : mode_(c.choice("mode", {"nearest", "linear", "cubic"})),
        placing_(legacy
                     ? "asymmetric"
                     : c.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(
            legacy ? ""
                   : c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_a_(c.real("cubic_coeff_a", -0.75)),
        outside_(c.real("extrapolation_value", 0)),
        inside_only_(c.flag("exclude_outside")),
        antialias_(c.flag("antialias")) {}

  bool crops() const { return placing_ == "tf_crop_and_resize"; }

  Value resize(Value x, const std::vector<ResizedAxis>& axes) const {
    const bool blends_integers = mode_ != "nearest" && !is_float(x.dtype());
    require(!blends_integers || (mode_ == "linear" && !antialias_ && is_integer(x.dtype())),
            "{} cannot be resized in the mode '{}'{}", x.dtype(), mode_, antialias_ ? " with antialias" : "");
    Value inside = integer_scalar(DType::Bool, 1);
    std::vector<AxisPlaces> moved;
    for (const ResizedAxis& one : axes) {
      const bool whole = !crops() || (one.roi_start == 0 && one.roi_end == 1);
      if (one.from == one.to && whole && derived_sizes(equal(one.scale, 1)) == Shape{1}) continue;
      // An axis whose scale is 1 at run time stays as it is, as one does that is skipped above.
      const Value places =
          whole ? select(equal(one.scale, 1), iota(DType::F32, one.to), coordinates(one)) : coordinates(one);
      moved.push_back({one.axis, places});
      if (!blends_integers) x = sample(x, one, places);
      if (crops())
        inside = inside & along_axis((places >= 0) & (places <= length_of(one.from - 1)), one.axis, x.rank());
    }
    if (blends_integers && !moved.empty()) x = interpolate_integers(x, moved);
    return crops() ? select(inside, x, cast(scalar(DType::F32, outside_), x.dtype())) : x;
  }

 private:
  Value coordinates(const ResizedAxis& one) const {
    const Value i = iota(DType::F32, one.to), last = length_of(one.from - 1), gaps = length_of(one.to - 1);
    if (placing_ == "asymmetric") return i / one.scale;
    if (placing_ == "tf_half_pixel_for_nn") return (i + 0.5) / one.scale;
    if (placing_ == "align_corners") {
      require_at_most(one.fraction, 0,
                      "a scale gives a fractional size, whose corners ONNX's tests and ONNX Runtime align in "
                      "different ways; export the model with sizes in place of scales");
      return select(gaps > 0, i * last / gaps, 0);
    }
    if (crops()) {
      const Value start = unfused_product(scalar(DType::F32, one.roi_start), last);
      return select(gaps > 0, start + i * (one.roi_end - one.roi_start) * last / gaps,
                    0.5 * (one.roi_start + one.roi_end) * last);
    }
    const Value centres = (i + 0.5) / one.scale - 0.5;
    if (placing_ == "pytorch_half_pixel") return select(gaps > 0, centres, 0);
    if (placing_ == "half_pixel") return centres;
    // This mode alone ends in float64 there.
    const Value offset =
        length_of(one.from) / 2 * (1 - length_of(one.to) / (one.scale * length_of(one.from)));
    const auto wide = [](Value x) { return cast(x, DType::F64); };
    return cast(wide(offset) + (wide(i) + 0.5) / wide(one.scale) - 0.5, DType::F32);
  }

  Value rounded(Value places, Value scale) const {
    if (rounding_.empty()) return select(scale < 1, ceil(places), floor(places));
    if (rounding_ == "floor") return floor(places);
    if (rounding_ == "ceil") return ceil(places);
    // ONNX Runtime takes a coordinate this near the middle for a tie that rounding has moved.
    constexpr double kTie = 1e-6;
    const Value below = floor(places), past_middle = places - below - 0.5;
    return select(rounding_ == "round_prefer_floor" ? past_middle <= kTie : past_middle < -kTie, below,
                  below + 1);
  }

  Value sample(Value x, const ResizedAxis& one, Value places) const {
    if (mode_ == "nearest") return sample_nearest(x, one.axis, rounded(places, one.scale));
    if (antialias_ && constant_of(one.scale).real(0) < 1) return sample_smoothed(x, one, places);
    return mode_ == "linear" ? sample_linear(x, one.axis, places)
                             : sample_cubic(x, one.axis, places, cubic_a_, inside_only_);
  }

  // The kernel is stretched by 1 / scale, so that every element takes part.
  Value sample_smoothed(Value x, const ResizedAxis& one, Value places) const {
    const double scale = constant_of(one.scale).real(0);
    require(scale * limits::kAxisSize >= 1, "an axis cannot be scaled by {}", scale);
    const auto reach = static_cast<int64_t>(std::ceil((mode_ == "linear" ? 1 : 2) / scale));
    const Value centres = expand_dims(places, 1);
    const Value taps = floor(centres) + (iota(DType::F32, 2 * reach) - (reach - 1));
    const Value distances = (taps - centres) * scale;
    Value weights = mode_ == "linear" ? relu(1 - abs(distances)) : cubic_kernel(distances, cubic_a_);
    if (inside_only_) weights = select((taps >= 0) & (taps < length_of(one.from)), weights, 0);
    weights = cast(weights / sum(weights, {1}, true), x.dtype());
    const Value samples = gather(x, {cast(taps, DType::I32)}, one.axis);
    return sum(samples * with_trailing_axes(weights, x.rank() - one.axis - 1), {one.axis + 1});
  }

  std::string mode_, placing_, rounding_;
  double cubic_a_, outside_;
  bool inside_only_, antialias_;
};

std::vector<ResizedAxis> resized_by_scales(Value x, const Axes& axes, Value scales) {
  require(scales.shape() == Shape{std::ssize(axes)}, "scales of shape {} do not fit {} axes", scales.shape(),
          axes.size());
  std::vector<ResizedAxis> resized;
  resized.reserve(axes.size());
  for (int i = 0; i < std::ssize(axes); ++i)
    resized.push_back(resized_by_scale(axes[i], x.dim(axes[i]), take(cast(scales, DType::F32), 0, i)));
  return resized;
}

Value lower_upsample(const Call& c) {
  const std::vector<double> listed = c.reals("scales");
  const Value scales = c.has(1) ? c[1] : real_vector(DType::F32, listed);
  return Resizer(c, true).resize(c[0], resized_by_scales(c[0], axis_range(0, c[0].rank()), scales));
}

Value lower_resize(const Call& c) {
  if (c.opset() < 11) return lower_upsample(c);
  const Value x = c[0];
  const Resizer resizer(c, false);
  const Axes axes = c.has_attribute("axes") ? c.axes(x.rank(), SIZE_MAX) : axis_range(0, x.rank());
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool has_sizes = c.has(3) && product(c[3].shape()) != 0;
  std::vector<ResizedAxis> resized =
      has_sizes ? resized_to_sizes(x, axes, dims_of(c[3]), policy) : resized_by_scales(x, axes, c[2]);
  if (resizer.crops()) {
    const std::vector<double> roi = constant_of(c[1]).reals();
    require(roi.size() == 2 * axes.size(), "a roi of {} numbers does not fit {} axes", roi.size(),
            axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].roi_start = roi[i];
      resized[i].roi_end = roi[axes.size() + i];
    }
  }
  return resizer.resize(x, resized);
}

}  // namespace

Ops resizing_ops() {
  return {{"Resize", Takes::Numbers, lower_resize}, {"Upsample", Takes::Numbers, lower_upsample}};
}

}  // namespace ingot::onnx
