#pragma once

#include "ir/ops.h"

// Sliding windows, and the pooling and convolutions made of them.
namespace ingot {

// How a window slides along one axis. Give the first four fields, then call one of the functions that fill in
// the rest from the size of that axis.
struct Window {
  int axis;
  Dim taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before = 0, after = 0;  // Padding. A last window may reach beyond it.
  Dim count = 0;              // Positions in the result.

  Dim span() const { return (taps - 1) * dilation + 1; }
  Window padded(const Dim& size, const Dim& before, const Dim& after) const;
  Window valid(const Dim& size) const { return padded(size, 0, 0); }
  // Pads so that there are ceil(size / stride) positions.
  Window same(const Dim& size, bool odd_padding_after = true) const;
};

using Windows = std::vector<Window>;  // By ascending axis.

// Each window's axis becomes its positions. One axis of taps for each window follows the last of these.
Value sliding_windows(Value x, const Windows& windows, Value fill);
Axes tap_axes(const Windows& windows);

Value max_pool(Value x, const Windows& windows);
Value sum_pool(Value x, const Windows& windows);
Value average_pool(Value x, const Windows& windows, bool count_padding = false);

// A convolution's weights in any layout. Their other axes are the taps, in the order of the windows.
struct Filter {
  Value weights;
  int input_axis, output_axis;
};

// `x` has a batch axis, one axis for each window, and channels on axis 1 or last. The filter's input axis
// spans one group and its output axis all of them; a depthwise filter thus has an input axis of size 1.
Value convolution(Value x, const Filter& filter, const Windows& windows);

// The transpose of a convolution: element i adds to the places i * stride + tap * dilation - before, and
// `count` is the size of the result, which the caller sets. The filter's input axis spans all channels of
// `x`, and its output axis one group.
Value transposed_convolution(Value x, const Filter& filter, const Windows& windows, const Dim& groups = 1);

}  // namespace ingot
