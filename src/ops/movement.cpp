#include "ops/movement.h"

#include "ops/maths.h"
#include "support/error.h"

namespace ingot {
namespace {

Value stretched(Value piece, Shape shape, int axis, const Dim& extent) {
  shape[axis] = extent;
  return broadcast_to(piece, shape);
}

Dim whole_blocks(const Dim& size, const Dim& block) {
  require(surely_at_most(1, block), "a block cannot have the size {}", block);
  const Dim count = floor_div(size, block);
  require_at_most(size, count * block, fmt::format("the size {} is not a multiple of {}", size, block));
  return count;
}

// Splits an axis into [blocks, block].
Value split_into_blocks(Value x, int axis, const Dim& block) {
  const Dim count = whole_blocks(x.dim(axis), block);
  return split_axis(slice(x, axis, 0, count * block), axis, {count, block});
}

void check_blocks(Value x, const Extents& block, const std::vector<Dim>& margins) {
  require(std::ssize(block) < x.rank() && margins.size() == 2 * block.size(),
          "{} block sizes and {} margins do not fit the shape {}", block.size(), margins.size(), x.shape());
  for (const int64_t size : block) require(size > 0, "a block cannot have the size {}", size);
  for (const Dim& margin : margins) require_at_most(0, margin, "a margin is negative");
}

}  // namespace

Value pad(Value x, int axis, const Dim& before, const Dim& after, Value fill) {
  if (before == 0 && after == 0) return x;
  axis = normalize_axis(axis, x.rank());
  const Dim leading = max(before, 0);
  const Value padded = concat(
      {stretched(fill, x.shape(), axis, leading), x, stretched(fill, x.shape(), axis, max(after, 0))}, axis);
  return slice(padded, axis, leading - before, x.dim(axis) + before + after);
}

Value pad_with_zeros(Value x, int axis, const Dim& before, const Dim& after) {
  return pad(x, axis, before, after, scalar(x.dtype(), 0));
}

Value pad_mirrored(Value x, int axis, const Dim& before, const Dim& after, bool repeat_edge) {
  if (before == 0 && after == 0) return x;
  const Dim size = x.dim(normalize_axis(axis, x.rank()));
  const int skipped = repeat_edge ? 0 : 1;
  for (const Dim& amount : {before, after}) {
    const std::string message = fmt::format("cannot mirror {} elements of an axis of size {}", amount, size);
    require_at_most(0, amount, message);
    require_at_most(amount + skipped, size, message);
  }
  return concat(
      {slice(x, axis, before - 1 + skipped, before, -1), x, slice(x, axis, size - 1 - skipped, after, -1)},
      axis);
}

Value pad_wrapped(Value x, int axis, const Dim& before, const Dim& after) {
  const Dim size = x.dim(normalize_axis(axis, x.rank()));
  if (surely_at_most(max(before, after), size))
    return concat({slice(x, axis, size - before, before), x, slice(x, axis, 0, after)}, axis);
  require_at_most(min(before + after, 1), size, "an empty axis has no elements to pad with");
  const auto margin = [&](const Dim& start, const Dim& count) {
    const Value places = iota(DType::I64, count) + size_scalar(start, DType::I64);
    return gather(x, {floor_modulo(places, size_scalar(max(size, 1), DType::I64))}, axis);
  };
  return concat({margin(-before, before), x, margin(size, after)}, axis);
}

Value pad_with_edge(Value x, int axis, const Dim& before, const Dim& after) {
  if (before == 0 && after == 0) return x;
  axis = normalize_axis(axis, x.rank());
  return concat({insert_repeats(take(x, axis, 0), axis, before), x,
                 insert_repeats(take(x, axis, x.dim(axis) - 1), axis, after)},
                axis);
}

Value split_axis(Value x, int axis, const Shape& sizes) {
  axis = normalize_axis(axis, x.rank());
  return reshape(x, joined(part(x.shape(), 0, axis), sizes, part(x.shape(), axis + 1)));
}

Value merge_axes(Value x, int first, int count) {
  const Shape& shape = x.shape();
  const int end = first + count;
  require(end <= x.rank(), "the shape {} has fewer than {} axes", shape, end);
  return reshape(x, joined(part(shape, 0, first), Shape{product(shape, first, end)}, part(shape, end)));
}

Value with_trailing_axes(Value x, size_t count) { return reshape(x, joined(x.shape(), Shape(count, 1))); }

Value insert_repeats(Value x, int axis, const Dim& count) {
  View repeated = View::identity(x.shape());
  repeated.axes.insert(repeated.axes.begin() + normalize_axis(axis, x.rank() + 1), {count});
  return view(x, repeated);
}

Values split(Value x, int axis, const Shape& sizes) {
  const std::string message =
      fmt::format("cannot split axis {} of the shape {} into {}", axis, x.shape(), sizes);
  Dim total;
  for (const Dim& size : sizes) {
    require_at_most(0, size, message);
    total += size;
  }
  require_equal(total, x.dim(normalize_axis(axis, x.rank())), message);
  Values parts;
  Dim start;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  return parts;
}

Value tile(Value x, int axis, const Dim& times) {
  axis = normalize_axis(axis, x.rank());
  require_at_most(0, times, "cannot repeat a negative number of times");
  if (x.dim(axis) == 1) return stretched(x, x.shape(), axis, times);
  return times == 1 ? x : merge_axes(insert_repeats(x, axis, times), axis, 2);
}

Value repeat_elements(Value x, int axis, const Dim& times) {
  axis = normalize_axis(axis, x.rank());
  return times == 1 ? x : merge_axes(insert_repeats(x, axis + 1, times), axis, 2);
}

Value depth_to_space(Value x, int64_t block, bool channels_first, bool depth_major) {
  require(x.rank() == 4 && block > 0, "cannot make blocks of {} from the shape {}", block, x.shape());
  if (channels_first) x = move_axis(x, 1, 3);
  const Dim depth = whole_blocks(x.dim(3), Dim(block) * block);
  x = depth_major ? move_axis(split_axis(x, 3, {depth, block, block}), 3, 5)
                  : split_axis(x, 3, {block, block, depth});
  x = transpose(x, channels_first ? Axes{0, 5, 1, 3, 2, 4} : Axes{0, 1, 3, 2, 4, 5});
  const int height = channels_first ? 2 : 1;
  return merge_axes(merge_axes(x, height, 2), height + 1, 2);
}

Value space_to_depth(Value x, int64_t block, bool channels_first, bool depth_major) {
  require(x.rank() == 4, "cannot take blocks of {} from the shape {}", block, x.shape());
  const int height = channels_first ? 2 : 1;
  x = split_into_blocks(split_into_blocks(x, height + 1, block), height, block);
  const int channels = channels_first ? 1 : 3;
  x = transpose(x, channels_first ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 2, 4, 5});
  return merge_axes(depth_major ? move_axis(x, channels + 2, channels) : x, channels, 3);
}

Value space_to_batch(Value x, const Extents& block, const std::vector<Dim>& margins) {
  check_blocks(x, block, margins);
  const int count = static_cast<int>(block.size());
  for (size_t i = 0; i < block.size(); ++i)
    x = pad_with_zeros(x, static_cast<int>(i) + 1, margins[2 * i], margins[2 * i + 1]);
  for (int i = count; i-- > 0;) x = split_into_blocks(x, i + 1, block[i]);
  for (int i = 0; i < count; ++i) x = move_axis(x, 2 * i + 2, i);
  return merge_axes(x, 0, count + 1);
}

Value batch_to_space(Value x, const Extents& block, const std::vector<Dim>& margins) {
  check_blocks(x, block, margins);
  const int count = static_cast<int>(block.size());
  x = split_axis(x, 0, joined(shape_of(block), Shape{whole_blocks(x.dim(0), product(block))}));
  for (int i = count; i-- > 0;) x = move_axis(x, i, 2 * i + 2);
  for (int i = 0; i < count; ++i) x = merge_axes(x, i + 1, 2);
  for (size_t i = 0; i < block.size(); ++i) {
    const int axis = static_cast<int>(i) + 1;
    const Dim kept = x.dim(axis) - margins[2 * i] - margins[2 * i + 1];
    require_at_most(0, kept, "the crops are larger than the axis");
    x = slice(x, axis, margins[2 * i], kept);
  }
  return x;
}

Value to_heads(Value x, int64_t heads) {
  return transpose(split_axis(x, 2, {heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Value from_heads(Value x) { return merge_axes(transpose(x, {0, 2, 1, 3}), 2, 2); }

}  // namespace ingot
