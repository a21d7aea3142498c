#pragma once

#include "ops/checks.h"

// Reading and writing at positions that depend on data.
namespace ingot {

// The same positions as int32 or int64.
Value as_index(Value index);
// Counts negative positions from the end.
Value wrap_negative(Value index, const Dim& extent);
// Likewise, and checks that they are in range.
Value valid_index(Value index, const Dim& extent);

// `count` elements from a scalar start, which may be known only at run time and is then checked.
Value dynamic_slice(Value x, int axis, Value start, const Dim& count);

// to - from for two integer scalars. Both may depend on data if their difference does not,
// as in x[i : i + 3].
Dim distance_between(Value from, Value to);
// Likewise, but nothing if their difference is not plain from their sums and products.
std::optional<Dim> fixed_distance(Value from, Value to);

// The last axis of `indices` holds positions on the axes of `data` from `first_axis` on. Gives one checked
// tensor for each, as gather() and scatter() take them.
Values index_components(Value indices, const Shape& data, int first_axis = 0, bool allow_negative = false);
Value gather_nd(Value data, Value indices, int batch_rank = 0, bool allow_negative = false);
Value scatter_nd(Value data, Value indices, Value updates, std::optional<ScalarOp> combine,
                 bool allow_negative = false);

// NumPy's take_along_axis, for indices whose other axes have the sizes of the data's. Indices are not
// checked.
Value gather_along(Value data, Value indices, int axis);

// A bool tensor with a new axis, true where the position along it equals the index.
Value one_hot(Value indices, const Dim& depth, int axis);

Value cumulative(ScalarOp op, Value x, int axis, bool exclusive, bool reversed);

// Reverses the first lengths[b] steps of each sequence b.
Value reverse_sequences(Value x, Value lengths, int batch_axis, int step_axis);

}  // namespace ingot
