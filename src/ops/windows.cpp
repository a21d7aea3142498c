#include "ops/windows.h"

#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "support/error.h"

namespace ingot {
namespace {

void check_window(const Window& window) {
  require(window.stride > 0 && window.dilation > 0 &&
              std::max(window.stride, window.dilation) <= limits::kAxisSize,
          "a window cannot have the stride {} and the dilation {}", window.stride, window.dilation);
  require_at_most(1, window.taps, "a window is empty");
}

// The padding after an axis that the last window reaches into.
Dim overhang(const Window& window, const Dim& size) {
  return max((window.count - 1) * window.stride + window.span() - size - window.before, 0);
}

}  // namespace

Window Window::padded(const Dim& size, const Dim& leading, const Dim& trailing) const {
  check_window(*this);
  const Dim total = size + leading + trailing;
  require_at_most(span(), total,
                  fmt::format("a window of {} does not fit an axis of size {}", span(), total));
  return {axis, taps, stride, dilation, leading, trailing, floor_div(total - span(), stride) + 1};
}

Window Window::same(const Dim& size, bool odd_padding_after) const {
  check_window(*this);
  const Dim positions = ceil_div(size, stride);
  const Dim total = max((positions - 1) * stride + span() - size, 0);
  const Dim leading = odd_padding_after ? floor_div(total, 2) : ceil_div(total, 2);
  return {axis, taps, stride, dilation, leading, total - leading, positions};
}

Value sliding_windows(Value x, const Windows& windows, Value fill) {
  for (const Window& window : windows) {
    const Dim size = x.dim(normalize_axis(window.axis, x.rank()));
    x = pad(x, window.axis, window.before, overhang(window, size), fill);
  }
  View sliding = View::identity(x.shape());
  const Axes taps = tap_axes(windows);
  for (size_t i = 0; i < windows.size(); ++i) {
    const Window& window = windows[i];
    sliding.axes[window.axis] = {window.count, window.axis, window.stride};
    sliding.axes.insert(sliding.axes.begin() + taps[i], {window.taps, window.axis, window.dilation});
  }
  return view(x, sliding);
}

Axes tap_axes(const Windows& windows) {
  const int first = windows.empty() ? 0 : windows.back().axis + 1;
  return axis_range(first, first + static_cast<int>(windows.size()));
}

Value max_pool(Value x, const Windows& windows) {
  const Value least = constant(identity_of(ScalarOp::Max, x.dtype()));
  return reduce(ScalarOp::Max, sliding_windows(x, windows, least), tap_axes(windows));
}

Value sum_pool(Value x, const Windows& windows) {
  return sum(sliding_windows(x, windows, scalar(x.dtype(), 0)), tap_axes(windows));
}

Value average_pool(Value x, const Windows& windows, bool count_padding) {
  const Value totals = sum_pool(x, windows);
  Value counts = scalar(x.dtype(), 1);
  for (Window window : windows) {
    Dim counted = x.dim(window.axis);
    if (count_padding) counted += std::exchange(window.before, 0) + window.after;
    if (window.before == 0 && overhang(window, counted) == 0) {
      counts = counts * size_as(window.taps, x.dtype());
    } else {
      const int axis = std::exchange(window.axis, 0);
      counts = counts * along_axis(sum_pool(full({x.dtype(), {counted}}, 1), {window}), axis, x.rank());
    }
  }
  return totals / counts;
}

}  // namespace ingot
