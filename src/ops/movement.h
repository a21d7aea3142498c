#pragma once

#include "ir/ops.h"

// Padding and other rearrangements that shapes alone decide.
namespace ingot {

// Adds copies of the scalar `fill` at both ends of an axis. A negative amount crops.
Value pad(Value x, int axis, const Dim& before, const Dim& after, Value fill);
Value pad_with_zeros(Value x, int axis, const Dim& before, const Dim& after);
// abc becomes ba|abc|cb with the edge repeated, and cb|abc|ba without.
Value pad_mirrored(Value x, int axis, const Dim& before, const Dim& after, bool repeat_edge);
// cabc|abc|abca, for any distance.
Value pad_wrapped(Value x, int axis, const Dim& before, const Dim& after);
// aa|abc|cc
Value pad_with_edge(Value x, int axis, const Dim& before, const Dim& after);

// Replaces one axis by several, or `count` neighbouring axes by one.
Value split_axis(Value x, int axis, const Shape& sizes);
Value merge_axes(Value x, int first, int count);
// Appends axes of size 1, so that a broadcast aligns x with the leading axes of another tensor.
Value with_trailing_axes(Value x, size_t count);
// Inserts an axis along which nothing varies.
Value insert_repeats(Value x, int axis, const Dim& count);

Values split(Value x, int axis, const Shape& sizes);
// abc becomes abcabc.
Value tile(Value x, int axis, const Dim& times);
// abc becomes aabbcc.
Value repeat_elements(Value x, int axis, const Dim& times);

// Between channels and square blocks of the two spatial axes. A channel's number is made of its place in the
// block and then the depth, unless `depth_major`.
Value depth_to_space(Value x, int64_t block, bool channels_first, bool depth_major = false);
Value space_to_depth(Value x, int64_t block, bool channels_first, bool depth_major = false);

// Between the batch and blocks of the axes that follow it. `margins` holds two amounts for each of those
// axes, to pad before or to crop after.
Value space_to_batch(Value x, const Extents& block, const std::vector<Dim>& margins);
Value batch_to_space(Value x, const Extents& block, const std::vector<Dim>& margins);

// From [batch, length, heads * depth] to [batch, heads, length, depth], and back.
Value to_heads(Value x, int64_t heads);
Value from_heads(Value x);

}  // namespace ingot
