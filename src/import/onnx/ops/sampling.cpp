// Ops that read a tensor at the points of a grid.
#include "import/onnx/op_table.h"
#include "ir/equal_sizes.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/resize.h"

namespace ingot::onnx {
namespace {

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
    // A tie between two nearest elements is settled before the reflection.
    if (nearest) place = round_even(place);
    if (!cubic) place = folded_inside(place, size);
    Value total;
    for (int tap = cubic ? -1 : 0; tap <= (cubic ? 2 : nearest ? 0 : 1); ++tap) {
      const Value at = nearest ? place : floor(place) + tap;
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
    // As in ONNX Runtime, a lone point lies in the last corner.
    const Value from_start = corners ? select(size > 1, 2 * i / maximum(size - 1, 1), 2) : (2 * i + 1) / size;
    columns.push_back(broadcast_to(from_start - 1, sizes));
  }
  columns.push_back(full({theta.dtype(), sizes}, 1));
  const Value points = merge_axes(stack(columns, -1), 0, count);
  return split_axis(matmul(points, theta, false, true), 1, sizes);
}

// Samples of `x` [batch, groups, channels, spatial..] between its elements, which are zeros beyond its edges.
Value interpolated(Value x, const Values& places, const Values& chosen = {}) {
  if (chosen.size() == places.size()) return gather(x, chosen, 3, 2);
  const Value place = places[chosen.size()],
              size = size_as(x.dim(3 + static_cast<int>(chosen.size())), x.dtype());
  Value total;
  for (const int tap : {0, 1}) {
    const Value at = floor(place) + tap;
    const Value term = interpolated(x, places, joined(chosen, Values{saturating_cast(at, DType::I32)})) *
                       expand_dims(1 - abs(place - at), 2);
    const Value inside = select(expand_dims((at >= 0) & (at < size), 2), term, 0);
    total = total ? total + inside : inside;
  }
  return total;
}

Value lower_deformed_convolution(const Call& c) {
  const Value x = c[0], weights = c[1];
  const Windows windows = convolution_windows(c, x, weights);
  const int64_t groups = c.integer("group", 1), offset_groups = c.integer("offset_group", 1);
  const auto count = static_cast<int>(windows.size());
  require(count <= 3 && groups > 0 && offset_groups > 0,
          "the groups or the axes of the convolution are not supported");
  const Dim batch = x.dim(0), channels = x.dim(1);
  const Shape taps = part(weights.shape(), 2);
  Shape positions;
  for (const Window& window : windows) positions.push_back(window.count);
  const auto by_tap = [&](Value given, int64_t each) {
    const Shape stored = joined(Shape{batch, offset_groups * product(taps) * each}, positions);
    return reshape(with_shape(given, stored, "the offsets or the mask do not fit the convolution"),
                   joined(Shape{batch, offset_groups}, taps, Shape{each}, positions));
  };
  const Shape grid = joined(taps, positions);
  Values places;
  for (int axis = 0; const Window& window : windows) {
    const Value regular = positions_along(grid, axis, x.dtype()) * window.dilation +
                          positions_along(grid, count + axis, x.dtype()) * window.stride -
                          size_as(window.before, x.dtype());
    places.push_back(regular + take(by_tap(c[2], count), 2 + count, axis++));
  }
  require_equal(channels, floor_div(channels, offset_groups) * offset_groups,
                "the channels do not fill the groups of offsets");
  require_equal(weights.dim(0), floor_div(weights.dim(0), groups) * groups,
                "the filters do not fill the groups");
  Value samples = interpolated(split_axis(x, 1, {offset_groups, floor_div(channels, offset_groups)}), places);
  if (c.has(4)) samples = samples * expand_dims(take(by_tap(c[4], 1), 2 + count, 0), 2);
  const Dim terms = product(weights.shape(), 1);
  const Value sums = matmul(reshape(weights, {groups, floor_div(weights.dim(0), groups), terms}),
                            reshape(samples, {batch, groups, terms, product(positions)}));
  const Value y = reshape(sums, joined(Shape{batch, weights.dim(0)}, positions));
  return c.has(3) ? y + reshape(c[3], joined(Shape{weights.dim(0)}, Shape(count, 1))) : y;
}

}  // namespace

Ops sampling_ops() {
  using enum Takes;
  return {
      {"GridSample", Floats, [](const Call& c) { return GridSampler(c).sample(); }},
      {"AffineGrid", Floats, lower_affine_grid},
      {"DeformConv", Floats, lower_deformed_convolution},
  };
}

}  // namespace ingot::onnx
