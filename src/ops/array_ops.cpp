#include "ops/array_ops.h"

#include <cmath>

#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/ordering.h"
#include "ops/sparse.h"
#include "support/error.h"

namespace ingot {
namespace {

Value pad_axes(Value x, Value paddings,
               const std::function<Value(Value, int, const Dim&, const Dim&)>& pad_one) {
  const std::vector<Dim> amounts = dims_of(paddings);
  require(amounts.size() == 2 * x.shape().size(), "paddings of shape {} do not fit the shape {}",
          paddings.shape(), x.shape());
  for (const Dim& amount : amounts) require_at_most(0, amount, "a padding is negative");
  for (size_t axis = amounts.size() / 2; axis-- > 0;)
    x = pad_one(x, static_cast<int>(axis), amounts[2 * axis], amounts[2 * axis + 1]);
  return x;
}

}  // namespace

Shape shape_from(Value sizes) {
  Shape shape = dims_of(sizes);
  const std::string message = fmt::format("the shape {} has a negative size", shape);
  for (const Dim& size : shape) require_at_most(0, size, message);
  return shape;
}

Dim inferred_size(const Dim& total, const Dim& others) {
  if (const std::optional<Dim> exact = exact_div(total, others)) return *exact;
  const auto [dividend, divisor] = without_common_factors(total, others);
  return floor_div(dividend, divisor);
}

Dim size_from(Value size) { return shape_from(reshape(size, {1}))[0]; }

Value reshape_to(Value x, Shape shape) {
  const std::string message = fmt::format("cannot reshape {} to {}", x.shape(), shape);
  const auto open = std::ranges::find(shape, Dim(-1));
  const bool has_open = open != shape.end();
  if (has_open) *open = 1;
  for (const Dim& size : shape) require_at_most(0, size, message);
  if (!has_open) return reshape(x, shape);
  // Beside a size of zero, TensorFlow infers the open one from those that are not.
  const auto nonzero_product = [](Shape sizes) { return std::erase(sizes, Dim(0)), product(sizes); };
  const Dim total = product(shape) == 0 ? nonzero_product(x.shape()) : product(x.shape());
  const Dim rest = nonzero_product(shape);
  *open = inferred_size(total, rest);
  return reshape(x, shape);
}

Shape shape_for_reshape(Value x, Value sizes) {
  if (derived_sizes(sizes) || !may_hold_sizes(sizes.shape()) || !is_found_in_data(sizes))
    return dims_of(sizes);
  Values elements;
  for (int64_t i = 0; i < product(sizes.shape()).value(); ++i) elements.push_back(element_of(sizes, i));
  const auto is_open = [](Value size) { return !derived_sizes(size) || dim_of(size) == -1; };
  Shape shape;
  for (const Value size : elements) shape.push_back(is_open(size) ? 1 : dim_of(size));
  const auto open = std::ranges::find_if(elements, is_open);
  if (std::ranges::count_if(elements, is_open) != 1 || product(shape).least() < 1) return dims_of(sizes);
  // The others leave one size, which has a tighter limit than a measured one would.
  Dim& inferred = shape[open - elements.begin()];
  inferred = inferred_size(product(x.shape()), product(shape));
  check_that(equal(*open, -1) | equal(*open, size_scalar(inferred, open->dtype())),
             "a reshape changes the number of elements");
  return shape;
}

Value squeeze_axes(Value x, const std::vector<int64_t>& axes) {
  const Axes named = normalize_axes(axes, x.rank());
  for (int axis = x.rank(); axis-- > 0;) {
    const bool leaves =
        named.empty() ? decide(is_equal(x.dim(axis), 1), "whether an axis is squeezed depends on its size")
                      : std::ranges::count(named, axis) > 0;
    if (leaves) x = squeeze(x, axis);
  }
  return x;
}

// Rounding up by adding the step could overflow.
Value steps_in(Value distance, Value step) { return maximum(distance - 1, 0) / step + minimum(distance, 1); }

Value range(Value start, Value limit, Value delta) {
  for (Value* operand : {&start, &limit, &delta}) *operand = reshape(*operand, {});
  const DType dtype = start.dtype();
  Dim count;
  if (is_float(dtype) && !known_tensor((limit - start) / delta)) {
    count = dim_of(cast(ceil((limit - start) / delta), DType::I64));
    require_at_most(0, count, "a range runs away from its limit");
  } else if (is_float(dtype)) {
    const double steps = constant_of((limit - start) / delta).reals().at(0);
    require(steps >= 0 && steps <= limits::kAxisSize, "a range cannot have {} steps", steps);
    count = static_cast<int64_t>(std::ceil(steps));
  } else if (!fixed_distance(start, limit) && !derived_sizes(limit - start) &&
             is_length_in_data(limit - start)) {
    const Value length = cast(limit, DType::I64) - cast(start, DType::I64);
    const Value step = cast(delta, DType::I64);
    check_that(~equal(step, 0) & (length * sign(step) >= 0), "a range runs away from its limit");
    count = size_in_data(known_sizes(step) == Shape{1} ? (start == integer_scalar(dtype, 0) ? limit : length)
                                                       : steps_in(abs(length), abs(step)));
  } else if (const Dim stride = dim_of(delta); !stride.is_constant()) {
    const Dim length = distance_between(start, limit);
    require_at_most(1, stride, "a range's step is not positive");
    require_at_most(0, length, "a range runs away from its limit");
    count = ceil_div(length, stride);
  } else {
    const int64_t step = stride.value();
    require(step != 0 && step != INT64_MIN, "a range cannot have the step {}", step);
    const Dim length = step > 0 ? distance_between(start, limit) : distance_between(limit, start);
    require_at_most(0, length, "a range runs away from its limit");
    count = ceil_div(length, std::abs(step));
    if (step == 1 && start == integer_scalar(dtype, 0)) return iota(dtype, count);
  }
  return start + iota(dtype, count) * delta;
}

Values split_evenly(Value x, int64_t any_axis, int64_t count) {
  require(count > 0 && count <= limits::kNodes, "cannot split into {} parts", count);
  const int axis = normalize_axis(any_axis, x.rank());
  return split(x, axis, Shape(count, floor_div(x.dim(axis), count)));
}

Values split_by_sizes(Value x, int64_t any_axis, Shape sizes) {
  const int axis = normalize_axis(any_axis, x.rank());
  Dim rest = x.dim(axis) - 1;
  for (const Dim& size : sizes) rest += -size;
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end()) *open = rest;
  return split(x, axis, sizes);
}

Values unstack(Value x, int64_t any_axis, int64_t count) {
  const int axis = normalize_axis(any_axis, x.rank());
  require_equal(x.dim(axis), count,
                fmt::format("cannot unpack {} tensors from the shape {}", count, x.shape()));
  Values parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(take(x, axis, i));
  return parts;
}

Value pad_constant(Value whole, Value paddings, Value fill) {
  return pad_axes(whole, paddings, [&](Value x, int axis, const Dim& before, const Dim& after) {
    return pad(x, axis, before, after, fill);
  });
}

Value pad_mirror(Value whole, Value paddings, bool repeat_edge) {
  return pad_axes(whole, paddings, [&](Value x, int axis, const Dim& before, const Dim& after) {
    return pad_mirrored(x, axis, before, after, repeat_edge);
  });
}

Value tile_axes(Value x, const Shape& times) {
  require(std::ssize(times) == x.rank(), "the multiples {} do not fit the shape {}", times, x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) x = tile(x, axis, times[axis]);
  return x;
}

Value reverse_axes(Value x, const std::vector<int64_t>& axes) {
  for (const int axis : normalize_axes(axes, x.rank())) x = reverse(x, axis);
  return x;
}

Value gather_checked(Value data, Value indices, int64_t axis, int64_t batch_dims) {
  const int position = normalize_axis(axis, data.rank());
  if (batch_dims < 0) batch_dims += indices.rank();
  const std::string misfit =
      fmt::format("indices of shape {} do not fit data of shape {}", indices.shape(), data.shape());
  require(batch_dims >= 0 && batch_dims <= std::min(position, indices.rank()), "{}", misfit);
  for (int i = 0; i < batch_dims; ++i) require_equal(data.dim(i), indices.dim(i), misfit);
  // One known position is a plain slice.
  if (indices.rank() == 0) return squeeze(dynamic_slice(data, position, indices, 1), position);
  return gather(data, {checked_index(indices, data.dim(position))}, position, static_cast<int>(batch_dims));
}

Value slice_by_sizes(Value x, Value starts, Value sizes) {
  const std::string misfit = fmt::format("starts and sizes of the shapes {} and {} do not fit the shape {}",
                                         starts.shape(), sizes.shape(), x.shape());
  require(starts.rank() == 1 && sizes.rank() == 1, "{}", misfit);
  for (Value* list : {&starts, &sizes}) *list = with_shape(*list, {x.rank()}, misfit);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value start = element_of(starts, axis);
    const Value size = element_of(sizes, axis);
    const Value rest = size_scalar(x.dim(axis), start.dtype()) - start;
    const Value count =
        derived_sizes(size) ? (dim_of(size) == -1 ? rest : size) : select(equal(size, -1), rest, size);
    x = dynamic_slice(x, axis, start, size_within(count, x.dim(axis), "a slice lies outside its axis"));
  }
  return x;
}

Value reduce_segments(ScalarOp op, Value data, Value ids, const Dim& count, DType declared) {
  ids = cast(ids, size_of(ids.dtype()) == 8 ? DType::I64 : DType::I32);
  const Value empty = op == ScalarOp::Max   ? lowest(declared)
                      : op == ScalarOp::Min ? highest(declared)
                                            : constant(identity_of(op, data.dtype()));
  const Value totals = broadcast_to(widen(empty), joined(Shape{count}, part(data.shape(), ids.rank())));
  // A negative id drops its element.
  check_that(cast(ids, DType::I64) < size_scalar(count, DType::I64), "a segment id is out of range");
  return scatter(totals, data, {ids}, op);
}

Value sparse_to_dense(Value places, Value shape, Value values, Value fill) {
  const Value indices = places.rank() == 2 ? places : expand_dims(flatten(places), 1);
  return scatter_nd(broadcast_to(fill, dense_shape_from(shape)), indices, values, std::nullopt);
}

Value bucketize(Value x, const std::vector<double>& boundaries) {
  require(std::ranges::is_sorted(boundaries), "the boundaries are not sorted");
  // TensorFlow compares integers as float32.
  const DType dtype = is_float(x.dtype()) ? x.dtype() : DType::F32;
  return search_sorted(real_vector(dtype, boundaries), cast(x, dtype), true);
}

// The width comes first, as in TensorFlow's kernels.
Value resize_image(Value x, Value sizes, const AxisResizer& resize) {
  const Shape size = dims_of(sizes);
  require(x.rank() == 4 && size.size() == 2, "cannot resize the shape {} to {}", x.shape(), size);
  for (const int axis : {2, 1}) {
    require_at_most(1, min(x.dim(axis), size[axis - 1]), "an image cannot be empty");
    x = resize(x, axis, size[axis - 1]);
  }
  return x;
}

Sampling sampling_by_flags(bool corners, bool centres) {
  require(!corners || !centres, "align_corners and half_pixel_centers exclude each other");
  return corners ? Sampling::AlignCorners : centres ? Sampling::HalfPixel : Sampling::Asymmetric;
}

Value resize_nearest(Value image, Value sizes, Sampling sampling) {
  return resize_image(image, sizes, [&](Value x, int axis, const Dim& size) {
    const Value step = sampling_step(sampling, x.dim(axis), size);
    const Value places = iota(DType::F32, size);
    if (sampling == Sampling::AlignCorners) return sample_nearest(x, axis, round_half_away(places * step));
    return sample_nearest(x, axis, floor((sampling == Sampling::HalfPixel ? places + 0.5 : places) * step));
  });
}

Value resize_bilinear(Value image, Value sizes, Sampling sampling) {
  return resize_image(cast(image, DType::F32), sizes, [&](Value x, int axis, const Dim& size) {
    return sample_linear(x, axis,
                         sampling_coordinates(sampling, sampling_step(sampling, x.dim(axis), size), size));
  });
}

}  // namespace ingot
