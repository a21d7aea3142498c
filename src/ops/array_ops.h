#pragma once

#include "ops/resize.h"

// Array ops with TensorFlow's conventions, which TFLite shares.
namespace ingot {

// An operand that gives a shape. No size may be negative.
Shape shape_from(Value sizes);
Dim size_from(Value size);

// The size that, with `others`, makes `total` elements. A reshape to it checks that they divide.
Dim inferred_size(const Dim& total, const Dim& others);
// As dims_of(), for the operand of a reshape.
Shape shape_for_reshape(Value x, Value sizes);
// One size may be -1, and takes what is left.
Value reshape_to(Value x, Shape shape);
// Without axes, all those of size 1 leave.
Value squeeze_axes(Value x, const std::vector<int64_t>& axes);
// The integer quotient, rounded up. Neither may be negative.
Value steps_in(Value distance, Value step);
Value range(Value start, Value limit, Value delta);

Values split_evenly(Value x, int64_t any_axis, int64_t count);
// One size may be -1.
Values split_by_sizes(Value x, int64_t any_axis, Shape sizes);
Values unstack(Value x, int64_t any_axis, int64_t count);

// `paddings` holds two amounts for each axis.
Value pad_constant(Value whole, Value paddings, Value fill);
Value pad_mirror(Value whole, Value paddings, bool repeat_edge);
Value tile_axes(Value x, const Shape& times);
Value reverse_axes(Value x, const std::vector<int64_t>& axes);

// Bit i applies to entry i of a slice's bounds.
struct SliceMasks {
  int64_t begin, end, ellipsis, new_axis, shrink_axis;
};
Value strided_slice(Value x, Value begins, Value ends, Value strides, const SliceMasks& masks);
// Python's slice, for bounds that are found in the data. One that is left out is no value.
Value slice_at_data(Value x, int axis, Value begin, Value end, int64_t step);
// A size of -1 reaches to the end.
Value slice_by_sizes(Value x, Value starts, Value sizes);

Value gather_checked(Value data, Value indices, int64_t axis, int64_t batch_dims);
// Negative ids are dropped. The Max or Min of an empty segment is the last finite value of `declared`.
Value reduce_segments(ScalarOp op, Value data, Value ids, const Dim& count, DType declared);
Value sparse_to_dense(Value places, Value shape, Value values, Value fill);
// How many boundaries are not above each element.
Value bucketize(Value x, const std::vector<double>& boundaries);

// Images are [batch, height, width, channels], and `sizes` is the new height and width.
using AxisResizer = std::function<Value(Value x, int axis, const Dim& size)>;
Value resize_image(Value x, Value sizes, const AxisResizer& resize);
// By align_corners and half_pixel_centers.
Sampling sampling_by_flags(bool corners, bool centres);
Value resize_nearest(Value image, Value sizes, Sampling sampling);
// Gives float32.
Value resize_bilinear(Value image, Value sizes, Sampling sampling);

}  // namespace ingot
