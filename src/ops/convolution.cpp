#include "ops/movement.h"
#include "ops/windows.h"
#include "support/error.h"

namespace ingot {
namespace {

// Labels of a convolution's axes. The last three are followed by one for each further window.
enum ConvolutionLabel : uint8_t { kRow, kGroup, kIn, kOut, kPlace = 32, kTap = 64, kPhase = 96 };

struct Labelled {
  Value value;
  Axes labels;

  int axis_of(int label) const { return static_cast<int>(std::ranges::find(labels, label) - labels.begin()); }

  // Splits an axis into the groups and what is left of it.
  void split_groups(int label, const Dim& groups) {
    if (groups == 1) return;
    const int axis = axis_of(label);
    const Dim each = floor_div(value.dim(axis), groups);
    require_equal(each * groups, value.dim(axis),
                  fmt::format("{} channels do not make {} groups", value.dim(axis), groups));
    value = split_axis(value, axis, {groups, each});
    labels.insert(labels.begin() + axis, kGroup);
  }
};

// What both kinds of convolution know about their operands.
class Convolver {
 public:
  Convolver(Value x, const Filter& filter, const Windows& windows)
      : count_(static_cast<int>(windows.size())) {
    require(count_ > 0 && x.rank() == count_ + 2 && filter.weights.rank() == x.rank(),
            "cannot convolve the shape {} with a filter of shape {} along {} axes", x.shape(),
            filter.weights.shape(), count_);
    channels_first_ = windows[0].axis == 2;
    input = {x, arranged({kIn}, axis_range(kPlace, kPlace + count_))};
    weights.value = filter.weights;
    const int in = normalize_axis(filter.input_axis, x.rank());
    const int out = normalize_axis(filter.output_axis, x.rank());
    for (int axis = 0, tap = kTap; axis < x.rank(); ++axis)
      weights.labels.push_back(axis == in ? kIn : axis == out ? kOut : tap++);
  }

  // The labels of an input or a result.
  Axes arranged(const Axes& channels, const Axes& places) const {
    return channels_first_ ? joined(Axes{kRow}, channels, places) : joined(Axes{kRow}, places, channels);
  }

  Labelled apply(const Labelled& kernel, Windows windows, const Axes& places) const {
    for (int i = 0; i < count_; ++i) windows[i].axis = input.axis_of(kPlace + i);
    const int first_tap = tap_axes(windows)[0];
    const Axes labels = joined(part(input.labels, 0, first_tap), axis_range(kTap, kTap + count_),
                               part(input.labels, first_tap));
    const Value patches = sliding_windows(input.value, windows, scalar(input.value.dtype(), 0));
    const Axes result = arranged(is_grouped() ? Axes{kGroup, kOut} : Axes{kOut}, places);
    return {contract(patches, labels, kernel.value, kernel.labels, result), result};
  }

  Value merge_groups(Value y) const {
    return is_grouped() ? merge_axes(y, channels_first_ ? 1 : y.rank() - 2, 2) : y;
  }

  Labelled input, weights;

 private:
  bool is_grouped() const { return input.value.rank() > count_ + 2; }

  int count_;
  bool channels_first_;
};

// Place q * stride + phase of a transposed convolution is an ordinary convolution with the taps phase,
// phase + stride, and so on. Phases with equally many taps share a contraction, so no inserted zero is
// multiplied.
class PhaseSplitter {
 public:
  PhaseSplitter(const Convolver& convolver, const Windows& windows)
      : convolver_(convolver), windows_(windows) {
    for (int i = 0; i < std::ssize(windows); ++i) places_ = joined(places_, Axes{kPlace + i, kPhase + i});
  }

  // Deals with the windows after those in `plain`.
  Labelled convolve(const Labelled& kernel, const Windows& plain) const {
    const int i = static_cast<int>(plain.size());
    if (plain.size() == windows_.size()) return convolver_.apply(kernel, plain, places_);
    const Window& window = windows_[i];
    const int axis = kernel.axis_of(kTap + i);
    const int64_t taps = kernel.value.dim(axis).value();
    const int64_t longer = taps % window.stride;
    const Dim first = floor_div(window.before, window.stride);
    const Dim count = ceil_div(window.before + window.count, window.stride) - first;

    Labelled result;
    Values pieces;
    for (const auto& [phase, phases] :
         {std::pair<int64_t, int64_t>{0, longer}, {longer, window.stride - longer}}) {
      if (phases == 0) continue;
      const int64_t used = taps / window.stride + (phase < longer ? 1 : 0);
      View reversed = View::identity(kernel.value.shape());
      reversed.starts[axis] = phase + (used - 1) * window.stride;
      reversed.axes[axis] = {used, axis, -window.stride};
      reversed.axes.insert(reversed.axes.begin() + axis + 1, {phases, axis, 1});
      Labelled piece{view(kernel.value, reversed), kernel.labels};
      piece.labels.insert(piece.labels.begin() + axis + 1, kPhase + i);
      const Window sliding{0, used, 1, window.dilation, Dim(used - 1) * window.dilation - first, 0, count};
      result = convolve(piece, joined(plain, Windows{sliding}));
      pieces.push_back(result.value);
    }
    return {concat(pieces, result.axis_of(kPhase + i)), result.labels};
  }

 private:
  const Convolver& convolver_;
  const Windows& windows_;
  Axes places_;
};

}  // namespace

Value convolution(Value x, const Filter& filter, const Windows& windows) {
  Convolver convolver(x, filter, windows);
  const Dim& channels = x.dim(convolver.input.axis_of(kIn));
  const Dim each = filter.weights.dim(filter.input_axis);
  if (channels != each) {
    require(each != 0 && channels.value() % each.value() == 0,
            "a filter for {} channels does not fit {} channels", each, channels);
    convolver.input.split_groups(kIn, floor_div(channels, each));
    convolver.weights.split_groups(kOut, floor_div(channels, each));
  }
  const Axes places = axis_range(kPlace, kPlace + static_cast<int>(windows.size()));
  return convolver.merge_groups(convolver.apply(convolver.weights, windows, places).value);
}

Value transposed_convolution(Value x, const Filter& filter, const Windows& windows, const Dim& groups) {
  Convolver convolver(x, filter, windows);
  convolver.input.split_groups(kIn, groups);
  convolver.weights.split_groups(kIn, groups);
  Labelled kernel = convolver.weights;
  Windows undilated = windows;
  for (int i = 0; i < std::ssize(windows); ++i) {
    const Window& window = windows[i];
    require(window.stride > 0 && window.dilation > 0,
            "a window cannot have the stride {} and the dilation {}", window.stride, window.dilation);
    if (window.stride == 1 || window.dilation == 1) continue;
    const int axis = kernel.axis_of(kTap + i);
    const Value spaced =
        pad_with_zeros(expand_dims(kernel.value, axis + 1), axis + 1, 0, window.dilation - 1);
    kernel.value = slice(merge_axes(spaced, axis, 2), axis, 0, window.span());
    undilated[i].dilation = 1;
  }
  Value y = convolver.merge_groups(PhaseSplitter(convolver, undilated).convolve(kernel, {}).value);
  for (const Window& window : windows) {
    y = slice(merge_axes(y, window.axis, 2), window.axis, floor_mod(window.before, window.stride),
              window.count);
  }
  return y;
}

}  // namespace ingot
