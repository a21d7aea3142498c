// Ops that read a tensor between its elements.
#include <cmath>

#include "import/composites/maths.h"
#include "import/composites/movement.h"
#include "import/composites/normalization.h"
#include "import/composites/products.h"
#include "import/composites/resize.h"
#include "import/onnx/op_table.h"

namespace ingot::onnx {
namespace {

// Coordinates are float32, as in ONNX Runtime, so that ties between two nearest elements fall the same way.
Value length_of(const Dim& size) { return size_as(size, DType::F32); }

struct ResizedAxis {
  int axis;
  Dim from, to;
  Value scale;
  double roi_start = 0, roi_end = 1;
  bool is_fractional = false;  // Whether from * scale may differ from `to`.
};

ResizedAxis resized_by_scale(int axis, const Dim& from, double scale) {
  require(scale > 0 && scale <= limits::kAxisSize, "an axis cannot be scaled by {}", scale);
  ResizedAxis resized{axis, from, 0, scalar(DType::F32, scale)};
  constexpr int64_t kParts = 256;
  if (const double parts = scale * kParts; parts == std::floor(parts)) {
    resized.to = floor_div(from * static_cast<int64_t>(parts), kParts);
    resized.is_fractional = resized.to * kParts != from * static_cast<int64_t>(parts);
  } else {
    const float size = static_cast<float>(from.value()) * static_cast<float>(scale);
    resized.to = static_cast<int64_t>(size);
    resized.is_fractional = size != std::floor(size);
  }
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
  if (policy == "stretch") return resized;
  Value scale = resized.at(0).scale;
  for (const ResizedAxis& one : resized)
    scale = policy == "not_larger" ? minimum(scale, one.scale) : maximum(scale, one.scale);
  for (ResizedAxis& one : resized)
    one = {one.axis, one.from, integer_of(cast(floor(scale * length_of(one.from) + 0.5), DType::I64)), scale};
  return resized;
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
    require(mode_ == "nearest" || is_float(x.dtype()), "{} can be resized only by the nearest element",
            x.dtype());
    Value inside = integer_scalar(DType::Bool, 1);
    for (const ResizedAxis& one : axes) {
      const bool whole = !crops() || (one.roi_start == 0 && one.roi_end == 1);
      if (one.from == one.to && whole && constant_of(one.scale).real(0) == 1) continue;
      const Value places = coordinates(one);
      x = sample(x, one, places);
      if (crops())
        inside = inside & along_axis((places >= 0) & (places <= length_of(one.from - 1)), one.axis, x.rank());
    }
    return select(inside, x, outside_);
  }

 private:
  Value coordinates(const ResizedAxis& one) const {
    const Value i = iota(DType::F32, one.to), last = length_of(one.from - 1), gaps = length_of(one.to - 1);
    if (placing_ == "asymmetric") return i / one.scale;
    if (placing_ == "tf_half_pixel_for_nn") return (i + 0.5) / one.scale;
    if (placing_ == "align_corners" || crops()) {
      require(!one.is_fractional, "runtimes disagree on {} when a scale gives a fractional size; use sizes",
              placing_);
      if (!crops()) return select(gaps > 0, i * last / gaps, 0);
      return select(gaps > 0, one.roi_start * last + i * (one.roi_end - one.roi_start) * last / gaps,
                    0.5 * (one.roi_start + one.roi_end) * last);
    }
    const Value centres = (i + 0.5) / one.scale - 0.5;
    if (placing_ == "pytorch_half_pixel") return select(gaps > 0, centres, 0);
    if (placing_ == "half_pixel") return centres;
    return length_of(one.from) / 2 * (1 - length_of(one.to) / (one.scale * length_of(one.from))) + centres;
  }

  Value rounded(Value places, Value scale) const {
    if (rounding_.empty()) return select(scale < 1, ceil(places), floor(places));
    if (rounding_ == "floor") return floor(places);
    if (rounding_ == "ceil") return ceil(places);
    const Value below = floor(places);
    return select(rounding_ == "round_prefer_floor" ? places - below <= 0.5 : places - below < 0.5, below,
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
    return sum(samples * reshape(weights, joined(weights.shape(), Shape(x.rank() - one.axis - 1, 1))),
               {one.axis + 1});
  }

  std::string mode_, placing_, rounding_;
  double cubic_a_, outside_;
  bool inside_only_, antialias_;
};

std::vector<ResizedAxis> resized_by_scales(Value x, const Axes& axes, const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "{} scales do not fit {} axes", scales.size(), axes.size());
  std::vector<ResizedAxis> resized;
  resized.reserve(axes.size());
  for (size_t i = 0; i < axes.size(); ++i)
    resized.push_back(resized_by_scale(axes[i], x.dim(axes[i]), scales[i]));
  return resized;
}

Value lower_upsample(const Call& c) {
  const std::vector<double> scales = c.has(1) ? constant_of(c[1]).reals() : c.reals("scales");
  return Resizer(c, true).resize(c[0], resized_by_scales(c[0], axis_range(0, c[0].rank()), scales));
}

Value lower_resize(const Call& c) {
  if (c.opset() < 11) return lower_upsample(c);
  const Value x = c[0];
  const Resizer resizer(c, false);
  const Axes axes = c.has_attribute("axes") ? c.axes(x.rank(), SIZE_MAX) : axis_range(0, x.rank());
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool has_sizes = c.has(3) && product(c[3].shape()) != 0;
  std::vector<ResizedAxis> resized = has_sizes ? resized_to_sizes(x, axes, dims_of(c[3]), policy)
                                               : resized_by_scales(x, axes, constant_of(c[2]).reals());
  if (resizer.crops()) {
    const std::vector<double> roi = constant_of(c[1]).reals();
    require(roi.size() == 2 * axes.size(), "a roi of {} numbers does not fit {} axes", roi.size(),
            axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].roi_start = roi[i];
      resized[i].roi_end = roi[axes.size() + i];
      require(has_sizes || (roi[i] == 0 && resized[i].roi_end == 1),
              "runtimes disagree on the size of a scaled crop; use sizes");
    }
  }
  return resizer.resize(x, resized);
}

class GridSampler {
 public:
  explicit GridSampler(const Call& c)
      : x_(c[0]),
        grid_(cast(c[1], x_.dtype())),
        mode_(c.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})),
        padding_(c.choice("padding_mode", {"zeros", "border", "reflection"})),
        corners_(c.flag("align_corners")) {
    constexpr int kMostAxes = 3;
    require(x_.rank() > 2 && x_.rank() <= 2 + kMostAxes && grid_.rank() == x_.rank(),
            "a grid of shape {} does not fit the shape {}", grid_.shape(), x_.shape());
    require_equal(grid_.dim(-1), x_.rank() - 2, "the grid must have a coordinate for each spatial axis");
    require_equal(grid_.dim(0), x_.dim(0), "the grid and the input differ in their batch");
  }

  // Sums over the taps of the axes after those already `chosen`.
  Value sample(const Values& chosen = {}) const {
    const int axis = 2 + static_cast<int>(chosen.size());
    if (axis == x_.rank()) return gather(x_, chosen, 2, 1);
    // The grid lists the last axis first.
    const Value unit = take(grid_, -1, x_.rank() - 1 - axis), size = size_as(x_.dim(axis), x_.dtype());
    Value place = corners_ ? (unit + 1) / 2 * (size - 1) : ((unit + 1) * size - 1) / 2;
    const bool cubic = mode_.ends_with("cubic"), nearest = mode_ == "nearest";
    if (!cubic) place = folded_inside(place, size);
    Value total;
    for (int tap = cubic ? -1 : 0; tap <= (cubic ? 2 : nearest ? 0 : 1); ++tap) {
      const Value at = nearest ? round_even(place) : floor(place) + tap;
      Value term = sample(joined(chosen, Values{cast(cubic ? folded_inside(at, size) : at, DType::I32)}));
      if (!nearest)
        term = term * expand_dims(cubic ? cubic_kernel(place - at, -0.75) : 1 - abs(place - at), 1);
      if (padding_ == "zeros") term = select(expand_dims((at >= 0) & (at < size), 1), term, 0);
      total = total ? total + term : term;
    }
    return total;
  }

 private:
  Value folded_inside(Value place, Value size) const {
    if (padding_ == "zeros") return place;
    if (padding_ == "reflection") {
      const double low = corners_ ? 0 : -0.5;
      const Value span = corners_ ? maximum(size - 1, 1) : size;
      place = low + span - abs(abs(place - low) % (2 * span) - span);
    }
    return clip(place, 0, size - 1);
  }

  Value x_, grid_;
  std::string mode_, padding_;
  bool corners_;
};

Value lower_affine_grid(const Call& c) {
  const Value theta = c[0];
  const Shape sizes = part(dims_of(c[1]), 2);
  const int count = static_cast<int>(sizes.size());
  const bool corners = c.flag("align_corners");
  Values columns;
  for (int axis = count; axis-- > 0;) {
    const Value i = positions_along(sizes, axis, theta.dtype()), size = size_as(sizes[axis], theta.dtype());
    columns.push_back(broadcast_to((corners ? 2 * i / maximum(size - 1, 1) : (2 * i + 1) / size) - 1, sizes));
  }
  columns.push_back(full({theta.dtype(), sizes}, 1));
  const Value points = merge_axes(stack(columns, -1), 0, count);
  return split_axis(matmul(points, theta, false, true), 1, sizes);
}

}  // namespace

Ops sampling_ops() {
  using enum Takes;
  return {
      {"Resize", Numbers, lower_resize},
      {"Upsample", Numbers, lower_upsample},
      {"GridSample", Floats, [](const Call& c) { return GridSampler(c).sample(); }},
      {"AffineGrid", Floats, lower_affine_grid},
  };
}

}  // namespace ingot::onnx
