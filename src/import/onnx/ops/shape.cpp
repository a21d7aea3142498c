// Ops that make tensors, or rearrange them in ways that shapes alone decide.
#include <cmath>

#include "import/onnx/op_table.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ops/array_ops.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

constexpr size_t kNoInput = SIZE_MAX;

Value lower_constant(const Call& c) {
  if (c.has_attribute("value")) return constant(c.tensor("value"));
  if (c.has_attribute("value_int")) return integer_scalar(DType::I64, c.integer("value_int"));
  if (c.has_attribute("value_float")) return scalar(DType::F32, c.real("value_float"));
  const Extents integers = c.integers("value_ints");
  if (c.has_attribute("value_ints")) return integer_vector(DType::I64, integers);
  const std::vector<double> reals = c.reals("value_floats");
  require(c.has_attribute("value_floats"), "constants must be dense tensors of numbers");
  return real_vector(DType::F32, reals);
}

Value lower_constant_of_shape(const Call& c) {
  const Value fill =
      c.has_attribute("value") ? reshape(constant(c.tensor("value")), {}) : scalar(DType::F32, 0);
  return broadcast_to(fill, shape_from(c[0]));
}

Value lower_shape(const Call& c) {
  const int64_t rank = c[0].rank();
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return size_vector(part(c[0].shape(), bound(c.integer("start", 0)), bound(c.integer("end", rank))),
                     DType::I64);
}

// A scalar as a Dim, even if it is a float that holds a size or a whole constant.
std::optional<Dim> whole_number(Value x) {
  if (!is_float(x.dtype())) return dim_of(x);
  if (x.is(ScalarOp::Cast) && known_sizes(x.operand(0))) return dim_of(x.operand(0));
  if (!known_tensor(x)) return std::nullopt;
  const double value = constant_of(reshape(x, {})).real(0);
  const bool whole = std::fabs(value) <= limits::kAxisSize && value == std::floor(value);
  return whole ? std::optional<Dim>(static_cast<int64_t>(value)) : std::nullopt;
}

Dim steps_between(const Dim& start, const Dim& end, int64_t step) {
  require(step != 0 && step != INT64_MIN, "the step is {}", step);
  return max(step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step), 0);
}

Value lower_range(const Call& c) {
  require(is_float(c.dtype("stash_type", DType::F32)), "the stash type must be a float");
  const Value start = reshape(c[0], {}), step = reshape(c[2], {});
  const auto is_data = [](Value x) { return !derived_sizes(x) && is_length_in_data(x); };
  if (std::ranges::any_of(c.tensors(), is_data)) {
    check_that(~equal(step, 0), "the step is 0");
    Value length = cast(c[1], DType::F64) - cast(start, DType::F64);
    // float64 loses the gap between large int64s. Only those of opposite signs can overflow.
    if (start.dtype() == DType::I64)
      length = select((c[1] ^ start) < 0, length, cast(c[1] - start, DType::F64));
    const Value steps = ceil(length / cast(step, DType::F64));
    return start + iota(start.dtype(), size_in_data(maximum(saturating_cast(steps, DType::I64), 0))) * step;
  }
  const auto first = whole_number(c[0]), limit = whole_number(c[1]), delta = whole_number(c[2]);
  Dim count;
  if (first && limit && delta && delta->is_constant()) {
    count = steps_between(*first, *limit, delta->value());
  } else if (first && limit && delta) {
    require_at_most(1, *delta, "the step is not positive");
    count = max(ceil_div(*limit - *first, *delta), 0);
  } else if (!known_tensor(c[0]) || !known_tensor(c[1]) || !known_tensor(c[2])) {
    const auto wide = [](Value x) { return cast(x, DType::F64); };
    count = max(dim_of(cast(ceil((wide(c[1]) - wide(start)) / wide(step)), DType::I64)), 0);
  } else {
    const auto real = [](Value x) { return constant_of(x).real(0); };
    const double steps = std::ceil((real(c[1]) - real(start)) / real(step));
    require(std::isfinite(steps) && steps <= limits::kAxisSize, "a range cannot have {} elements", steps);
    count = static_cast<int64_t>(std::max(steps, 0.0));
  }
  const Value positions = iota(start.dtype(), count);
  return first == Dim(0) && delta == Dim(1) ? positions : start + positions * step;
}

Value lower_reshape(const Call& c) {
  const Value x = c[0];
  Shape shape = shape_for_reshape(x, c[1]);
  const bool allows_zero = c.flag("allowzero");
  const std::string message = fmt::format("cannot reshape {} to {}", x.shape(), shape);
  Dim* open = nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !allows_zero) shape[axis] = x.dim(static_cast<int>(axis));
    if (shape[axis] == -1 && !open) *(open = &shape[axis]) = 1;
    require_at_most(0, shape[axis], message);
  }
  if (!open) return reshape(x, shape);
  const Dim total = product(x.shape()), rest = product(shape);
  require(rest != 0, "{}", message);
  if (!exact_div(total, rest)) require_at_most(1, rest, message);
  *open = inferred_size(total, rest);
  return reshape(x, shape);
}

Value lower_flatten(const Call& c) {
  const Shape& shape = c[0].shape();
  const int axis = c.integer("axis", 1) == c[0].rank() ? c[0].rank() : c.axis(c[0].rank(), 1);
  return reshape(c[0], {product(shape, 0, axis), product(shape, axis)});
}

Value lower_squeeze(const Call& c) {
  const Axes axes = c.axes(c[0].rank(), 1);
  return squeeze_axes(c[0], {axes.begin(), axes.end()});
}

Value lower_unsqueeze(const Call& c) {
  Value x = c[0];
  Axes axes = c.axes(x.rank() + static_cast<int>(c.sizes("axes", 1).size()), 1);
  std::ranges::sort(axes);
  for (const int axis : axes) x = expand_dims(x, axis);
  return x;
}

Value lower_transpose(const Call& c) {
  Axes order = axis_range(0, c[0].rank());
  std::ranges::reverse(order);
  return transpose(c[0], c.has_attribute("perm") ? normalize_axes(c.integers("perm"), c[0].rank()) : order);
}

Values lower_split(const Call& c) {
  const int axis = c.axis(c[0].rank(), 0);
  const auto count = static_cast<int64_t>(c.output_count());
  require(c.integer("num_outputs", count) == count, "num_outputs differs from the {} outputs", count);
  Shape sizes = c.sizes("split", 1);
  if (sizes.empty()) {
    const Dim total = c[0].dim(axis), each = ceil_div(total, count);
    sizes.assign(count, each);
    if (c.opset() >= 18) {
      sizes.back() = total - each * (count - 1);
    } else {
      const Dim even = floor_div(total, count);
      require_at_most(total, even * count, fmt::format("cannot split {} into {} equal parts", total, count));
      return split(slice(c[0], axis, 0, even * count), axis, Shape(count, even));
    }
  }
  require(std::ssize(sizes) == count, "{} sizes do not fit {} outputs", sizes.size(), count);
  return split(c[0], axis, sizes);
}

// Clamps a start or an end to [low, high]. Negative ones count from `size`.
Dim slice_bound(const Dim& position, const Dim& size, const Dim& low, const Dim& high) {
  if (position.least() >= limits::kTensorElements) return high;
  if (position.most() <= -limits::kTensorElements) return min(low, high);
  // tf2onnx spells an open end as 10^9. Ruling out longer axes keeps the slice as long as its source.
  constexpr int64_t kMeantAsOpen = 1'000'000'000;
  if (position.least() >= kMeantAsOpen && !high.is_constant()) {
    require_at_most(high, position, "an axis is longer than a slice's open end");
    return high;
  }
  if (position == 0 || position.most() > 0) {
    require_at_most(0, position, "a slice's bound is negative");
    return min(position, high);
  }
  require_at_most(position, -1, "a slice's bound is not negative");
  if (position + size == high) return high;
  // This form makes x[k:] and x[:-k] equally long by plain algebra.
  return min(size - min(-position, size - low), high);
}

Value slice_by_operands(const Call& c) {
  Value x = c[0];
  require(c[1].rank() == 1 && c[2].rank() == 1, "starts and ends must be vectors");
  // They may be slices themselves, which could have been cut short.
  const int64_t count = upper_limit(c[1].dim(0)).most();
  require(count <= x.rank(), "there are more starts than axes");
  const std::string_view differ = "starts, ends, axes and steps differ in length";
  const Value starts = with_size(c[1], 0, count, differ), ends = with_size(c[2], 0, count, differ);
  const Axes axes = c.has(3) ? c.axes(x.rank(), 3) : axis_range(0, static_cast<int>(count));
  const Extents steps = c.has(4) ? integers_of(c[4]) : Extents(axes.size(), 1);
  require(std::ssize(axes) == count && steps.size() == axes.size(), "{}", differ);
  for (int64_t i = 0; i < count; ++i) {
    require(steps[i] != 0, "the step is 0");
    Value start = cast(element_of(starts, i), DType::I64);
    // Unlike Python, it starts at the first element if it would start before that.
    if (steps[i] < 0) start = maximum(start, -size_scalar(x.dim(axes[i]), DType::I64));
    x = slice_at_data(x, axes[i], start, cast(element_of(ends, i), DType::I64),
                      std::clamp(steps[i], -limits::kAxisSize, limits::kAxisSize));
  }
  return x;
}

Value lower_slice(const Call& c) {
  Value x = c[0];
  const auto is_data = [&](size_t input) {
    return c.has(input) && !derived_sizes(c[input]) && is_found_in_data(c[input], true);
  };
  if (is_data(1) || is_data(2)) return slice_by_operands(c);
  const std::vector<Dim> starts = c.sizes("starts", 1), ends = c.sizes("ends", 2);
  Axes axes = c.axes(x.rank(), 3);
  if (axes.empty()) axes = axis_range(0, static_cast<int>(starts.size()));
  const Extents steps = c.has(4) ? integers_of(c[4]) : Extents(axes.size(), 1);
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
          "starts, ends, axes and steps differ in length");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x.dim(axes[i]), last = steps[i] > 0 ? size : size - 1;
    const Dim start = slice_bound(starts[i], size, 0, last);
    // No axis is so long that a larger step would differ.
    const int64_t step = std::clamp(steps[i], -limits::kTensorElements, limits::kTensorElements);
    const Dim count = steps_between(start, slice_bound(ends[i], size, step > 0 ? 0 : -1, last), step);
    x = slice(x, axes[i], start, count, count.most() <= 1 ? 1 : step);
  }
  return x;
}

// Negative amounts crop before the other side is padded.
Value pad_from_itself(Value x, int axis, Dim before, Dim after, const std::string& mode) {
  const Dim kept = x.dim(axis) + min(before, 0) + min(after, 0);
  require_at_most(0, kept, "the pads crop more than the axis holds");
  x = slice(x, axis, -min(before, 0), kept);
  before = max(before, 0);
  after = max(after, 0);
  if (mode == "edge") return pad_with_edge(x, axis, before, after);
  return mode == "wrap" ? pad_wrapped(x, axis, before, after) : pad_mirrored(x, axis, before, after, false);
}

Axes axes_or_all(const Call& c, size_t position) {
  const Axes axes = c.axes(c[0].rank(), position);
  return axes.empty() ? axis_range(0, c[0].rank()) : axes;
}

Value lower_pad(const Call& c) {
  Value x = c[0];
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const std::vector<Dim> pads = c.sizes("pads", 1);
  const Value fill = c.has(2) ? reshape(c[2], {}) : scalar(x.dtype(), c.real("value", 0));
  const Axes axes = axes_or_all(c, 3);
  require(pads.size() == 2 * axes.size(), "{} pads do not fit {} axes", pads.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim &before = pads[i], &after = pads[axes.size() + i];
    require_at_most(0, x.dim(axes[i]) + before + after, "the pads crop more than the axis holds");
    x = mode == "constant" ? pad(x, axes[i], before, after, fill)
                           : pad_from_itself(x, axes[i], before, after, mode);
  }
  return x;
}

Value lower_center_crop_pad(const Call& c) {
  Value x = c[0];
  const Shape sizes = shape_from(c[1]);
  const Axes axes = axes_or_all(c, kNoInput);
  require(sizes.size() == axes.size(), "{} sizes do not fit {} axes", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.dim(axes[i]);
    const Dim before = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    x = pad_with_zeros(x, axes[i], before, growth - before);
  }
  return x;
}

// Column minus row.
Value diagonal_numbers(Value x) {
  const Shape matrix = {x.dim(-2), x.dim(-1)};
  return positions_along(matrix, 1, DType::I64) - positions_along(matrix, 0, DType::I64);
}

Value lower_trilu(const Call& c) {
  const Value k = c.has(1) ? reshape(c[1], {}) : integer_scalar(DType::I64, 0);
  const Value diagonals = diagonal_numbers(c[0]);
  return select(c.flag("upper", true) ? diagonals >= k : diagonals <= k, c[0], 0);
}

Value lower_eye_like(const Call& c) {
  require(c[0].rank() == 2, "the shape {} is not a matrix's", c[0].shape());
  return cast(equal(diagonal_numbers(c[0]), c.integer("k", 0)), c.dtype("dtype", c[0].dtype()));
}

Value lower_depth_to_space(const Call& c) {
  return depth_to_space(c[0], c.integer("blocksize"), true, c.choice("mode", {"DCR", "CRD"}) == "CRD");
}

Value lower_space_to_depth(const Call& c) {
  return space_to_depth(c[0], c.integer("blocksize"), true, c.choice("mode", {"DCR", "CRD"}) == "CRD");
}

}  // namespace

Ops shape_ops() {
  using enum Takes;
  return {
      {"Constant", Anything, lower_constant},
      {"ConstantOfShape", Anything, lower_constant_of_shape},
      {"EyeLike", Anything, lower_eye_like},
      {"Range", Numbers, lower_range},
      {"Shape", Anything, lower_shape},
      {"Size", Anything, [](const Call& c) { return size_scalar(product(c[0].shape()), DType::I64); }},
      {"Identity", Anything, [](const Call& c) { return c.input(0); }},
      {"Reshape", Anything, lower_reshape},
      {"Flatten", Anything, lower_flatten},
      {"Squeeze", Anything, lower_squeeze},
      {"Unsqueeze", Anything, lower_unsqueeze},
      {"Transpose", Anything, lower_transpose},
      {"Expand", Anything,
       [](const Call& c) { return broadcast_to(c[0], broadcast_shapes(c[0].shape(), shape_from(c[1]))); }},
      {"Concat", Anything, [](const Call& c) { return concat(c.tensors(), c.axis(c[0].rank(), {})); }},
      {"Split", Anything, lower_split},
      {"Slice", Anything, lower_slice},
      {"Tile", Anything, [](const Call& c) { return tile_axes(c[0], shape_from(c[1])); }},
      {"Pad", Anything, lower_pad},
      {"CenterCropPad", Anything, lower_center_crop_pad},
      {"Trilu", Anything, lower_trilu},
      {"DepthToSpace", Anything, lower_depth_to_space},
      {"SpaceToDepth", Anything, lower_space_to_depth},
  };
}

}  // namespace ingot::onnx
