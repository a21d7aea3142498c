#include "ir/fold.h"
#include "ops/array_ops.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace ingot {
namespace {

// Python's reading of a slice's bound, within [0, size].
Dim clamped_bound(const Dim& bound, const Dim& size, int shift) {
  if (bound.is_constant()) {
    if (bound.value() >= limits::kAxisSize) return size;
    if (bound.value() < -limits::kAxisSize) return 0;
  }
  // These forms make x[k:] and x[:-k] equally long by plain algebra.
  const bool from_end = bound != 0 && surely_at_most(bound, 0);
  require_at_most(from_end ? 1 : 0, from_end ? -bound : bound,
                  "a slice's bound changes its sign with the sizes");
  return from_end ? size - min(-bound - shift, size) : min(bound + shift, size);
}

// A bound that is masked is no value.
Value slice_axis(Value x, int axis, Value begin, Value end, int64_t step) {
  require(step != 0 && step >= -limits::kAxisSize && step <= limits::kAxisSize,
          "a slice cannot have the step {}", step);
  const Dim& size = x.dim(axis);
  if (begin && end && step > 0 && !known_sizes(begin)) {
    // TensorFlow would shorten a slice that runs off the end, or past it to 0; here that is an index error.
    const Dim length = max(distance_between(begin, end), 0);
    const Dim count = ceil_div(length, step);
    const Value start = select((begin < 0) & (end >= 0), -1, wrap_negative(begin, size));
    return count == 0 ? slice(x, axis, 0, 0)
                      : slice(dynamic_slice(x, axis, start, (count - 1) * step + 1), axis, 0, count, step);
  }
  // Going backwards, a bound names the element before it.
  const int shift = step < 0 ? 1 : 0;
  const Dim from = begin ? clamped_bound(dim_of(begin), size, shift) : step > 0 ? 0 : size;
  const Dim to = end ? clamped_bound(dim_of(end), size, shift) : step > 0 ? size : 0;
  return slice(x, axis, from - shift, ceil_div(max(step > 0 ? to - from : from - to, 0), std::abs(step)),
               step);
}

Value take_position(Value x, int axis, Value position) {
  const auto known = known_sizes(position);
  if (!known) return squeeze(dynamic_slice(x, axis, wrap_negative(position, x.dim(axis)), 1), axis);
  return take(x, axis, surely_at_most(known->at(0), -1) ? known->at(0) + x.dim(axis) : known->at(0));
}

}  // namespace

Value strided_slice(Value x, Value begins, Value ends, Value strides, const SliceMasks& masks) {
  const std::vector<int64_t> steps = integers_of(strides);
  const int entries = static_cast<int>(std::min<size_t>(steps.size(), 64));
  require(begins.shape() == Shape{entries} && ends.shape() == Shape{entries},
          "a slice's bounds and steps differ in number");
  const auto masked = [](int64_t mask, int entry) { return (mask >> entry & 1) != 0; };
  int unnamed = x.rank();
  for (int i = 0; i < entries; ++i) unnamed -= masked(masks.ellipsis, i) || masked(masks.new_axis, i) ? 0 : 1;
  require(unnamed >= 0, "a slice has more axes than the shape {}", x.shape());

  for (int i = 0, axis = 0; i < entries; ++i) {
    if (masked(masks.ellipsis, i)) {
      axis += std::exchange(unnamed, 0);
    } else if (masked(masks.new_axis, i)) {
      x = expand_dims(x, axis++);
    } else if (masked(masks.shrink_axis, i)) {
      x = take_position(x, axis, take(begins, 0, i));
    } else {
      x = slice_axis(x, axis++, masked(masks.begin, i) ? Value{} : take(begins, 0, i),
                     masked(masks.end, i) ? Value{} : take(ends, 0, i), steps[i]);
    }
  }
  return x;
}

}  // namespace ingot
