// Convolutions and pooling. Channels are on axis 1, and every later axis is spatial.
#include "import/onnx/op_table.h"
#include "import/onnx/quantized.h"
#include "ops/array_ops.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/windows.h"

namespace ingot::onnx {
namespace {

// The attributes that place windows, with one element for each spatial axis.
struct Placement {
  Placement(const Call& c, size_t count)
      : strides(c.integers("strides", count, 1)),
        dilations(c.integers("dilations", count, 1)),
        pads(c.integers("pads", 2 * count, 0)),
        mode(c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    require(std::ranges::all_of(pads, [&](int64_t pad) { return mode == "NOTSET" ? pad >= 0 : pad == 0; }),
            "the pads [{}] are negative, or come with auto_pad", fmt::join(pads, ", "));
  }

  Window window(size_t i, const Dim& taps) const {
    return {static_cast<int>(i) + 2, taps, strides[i], dilations[i], pads[i], pads[strides.size() + i]};
  }
  bool is_same() const { return mode.starts_with("SAME"); }

  Extents strides, dilations, pads;
  std::string mode;
};

Shape spatial_shape(Value x) {
  require(x.rank() > 2, "the shape {} has no spatial axes", x.shape());
  return part(x.shape(), 2);
}

Windows windows_over(const Call& c, const Shape& sizes, const Shape& taps, bool rounds_up = false) {
  require(taps.size() == sizes.size(), "a kernel of shape {} does not fit the spatial shape {}", taps, sizes);
  const Placement placement(c, sizes.size());
  Windows windows;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Window window = placement.window(i, taps[i]);
    if (placement.is_same()) {
      window = window.same(sizes[i], placement.mode == "SAME_UPPER");
    } else if (rounds_up) {
      // The last window may reach beyond the padding, but must start before the end of the axis.
      const Dim after = window.after;
      window = window.padded(sizes[i], window.before, after + window.stride - 1);
      window.after = after;
      if (!surely_at_most(after + window.stride, window.span()))
        window.count = min(window.count, ceil_div(sizes[i] + window.before, window.stride));
    } else {
      window = window.padded(sizes[i], window.before, window.after);
    }
    windows.push_back(window);
  }
  return windows;
}

Shape kernel_shape(const Call& c, Value weights) {
  Shape taps = spatial_shape(weights);
  const Shape stated = shape_of(c.integers("kernel_shape"));
  require(stated.empty() || stated.size() == taps.size(), "kernel_shape {} differs from the weights' {}",
          stated, taps);
  for (size_t i = 0; i < stated.size(); ++i)
    require_equal(stated[i], taps[i], "kernel_shape differs from the weights'");
  return taps;
}

Value with_bias(const Call& c, Value y) { return c.has(2) ? y + along_axis(c[2], 1, y.rank()) : y; }

Value lower_conv(const Call& c) {
  if (const Value y = convolution_of_bytes(c, c[0], c[1], c.optional(2))) return y;
  return with_bias(c, convolution(c[0], {c[1], 1, 0}, convolution_windows(c, c[0], c[1])));
}

Values lower_causal_conv(const Call& c) {
  const Value x = c[0];
  require(x.rank() == 3 && c[1].rank() == 3, "the shapes {} and {} need three axes", x.shape(), c[1].shape());
  require_equal(c[1].dim(0), x.dim(1), "there must be a kernel for each channel");
  require_equal(c[1].dim(1), 1, "a kernel must read one channel");
  const int64_t dilation = c.integer("dilation", 1);
  require(dilation > 0, "a kernel cannot have the dilation {}", dilation);
  require_at_most(1, c[1].dim(2), "a kernel cannot be empty");
  Window window{2, c[1].dim(2), 1, dilation};
  window.count = x.dim(2);
  const Dim history = window.span() - 1;
  if (c.has(3)) require_equal(c[3].dim(2), history, "the past state does not fit the kernel");
  const Value whole = c.has(3) ? concat({c[3], x}, 2) : pad_with_zeros(x, 2, history, 0);
  const Value y = with_bias(c, convolution(whole, {c[1], 1, 0}, {window}));
  const bool linear = c.choice("activation", {"none", "silu", "swish"}) == "none";
  return {linear ? y : y * sigmoid(y), slice(whole, 2, x.dim(2), history)};
}

Value lower_conv_transpose(const Call& c) {
  const Shape sizes = spatial_shape(c[0]), taps = kernel_shape(c, c[1]);
  const Placement placement(c, sizes.size());
  const Extents extra = c.integers("output_padding", sizes.size(), 0);
  Extents stated = c.integers("output_shape");
  if (stated.size() == sizes.size() + 2) stated = part(stated, 2);
  require(taps.size() == sizes.size(), "a kernel of shape {} does not fit the spatial shape {}", taps, sizes);
  require(stated.empty() || stated.size() == sizes.size(), "output_shape does not fit the spatial shape {}",
          sizes);
  Windows windows;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Window& window = windows.emplace_back(placement.window(i, taps[i]));
    const Dim whole = (sizes[i] - 1) * window.stride + window.span() + extra[i];
    window.count = whole - window.before - window.after;
    if (!stated.empty() || placement.is_same()) {
      window.count = stated.empty() ? min(sizes[i] * window.stride, whole) : stated[i];
      const Dim cropped = max(whole - window.count, 0);
      window.before = placement.mode == "SAME_UPPER" ? floor_div(cropped, 2) : ceil_div(cropped, 2);
    }
    require_at_most(0, window.count, "the pads are larger than the result");
  }
  require_equal(c[0].dim(1), c[1].dim(0), "the input and the weights differ in their channels");
  const int64_t groups = c.integer("group", 1);
  require(groups > 0, "there cannot be {} groups", groups);
  return with_bias(c, transposed_convolution(c[0], {c[1], 0, 1}, windows, groups));
}

Value flat_positions(const Shape& shape) { return reshape(iota(DType::I64, product(shape)), shape); }

Values lower_max_pool(const Call& c) {
  const Value x = c[0];
  const Windows windows = pool_windows(c);
  const Value of_bytes = c.wants(1) ? Value{} : max_pool_of_bytes(c, x, windows);
  const Value greatest = of_bytes ? of_bytes : max_pool(x, windows);
  const bool column_major = c.flag("storage_order");
  if (!c.wants(1)) return {greatest};

  const Value nowhere = highest(DType::I64);
  const Value taps = sliding_windows(x, windows, lowest(x.dtype()));
  const Value found = equal(taps, with_trailing_axes(greatest, windows.size())) | is_nan(taps);
  const Value places = sliding_windows(flat_positions(x.shape()), windows, nowhere);
  const Value first = reduce(ScalarOp::Min, select(found, places, nowhere), tap_axes(windows));
  if (!column_major) return {greatest, first};
  Axes order = axis_range(0, x.rank());
  std::reverse(order.begin() + 2, order.end());
  const Value renumbered = transpose(flat_positions(transpose(x, order).shape()), order);
  return {greatest, gather(flatten(renumbered), {first}, 0)};
}

Value lower_max_unpool(const Call& c) {
  const Value x = c[0];
  const Shape sizes = spatial_shape(x);
  const Extents taps = c.integers("kernel_shape", sizes.size());
  const Placement placement(c, sizes.size());
  Shape shape = part(x.shape(), 0, 2);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Window window = placement.window(i, taps[i]);
    shape.push_back((sizes[i] - 1) * window.stride + window.span() - window.before - window.after);
  }
  if (c.has(2)) shape = shape_from(c[2]);
  require(std::ssize(shape) == x.rank(), "the output shape {} does not fit the shape {}", shape, x.shape());
  const Dim size = product(shape);
  return reshape(scatter(zeros({x.dtype(), {size}}), x, {checked_index(c[1], size)}, std::nullopt), shape);
}

Value p_norm(const Call& c, const std::function<Value(Value)>& total) {
  const int64_t p = c.integer("p", 2);
  require(p > 0, "there is no norm with p = {}", p);
  const auto raised = [](Value x, double exponent) { return power(x, scalar(x.dtype(), exponent)); };
  return raised(total(raised(abs(c[0]), static_cast<double>(p))), 1 / static_cast<double>(p));
}

Axes spatial_axes(Value x) { return axis_range(2, 2 + static_cast<int>(spatial_shape(x).size())); }

Value lower_col2im(const Call& c) {
  const Shape image = dims_of(c[1]), block = dims_of(c[2]);
  const Windows windows = windows_over(c, image, block);
  const Dim taps = product(block), channels = floor_div(c[0].dim(1), taps);
  // Places in the padding are out of range, and the scatter drops them.
  const Value pixels = flat_positions(joined(Shape{1, 1}, image));
  const Value places =
      reshape(sliding_windows(pixels, windows, integer_scalar(DType::I64, -1)), {c[0].dim(2), taps});
  const Value sums =
      scatter(zeros({c[0].dtype(), {c[0].dim(0), channels, product(image)}}),
              split_axis(c[0], 1, {channels, taps}), {transpose(places, {1, 0})}, ScalarOp::Add, 2);
  return split_axis(sums, 2, image);
}

}  // namespace

Windows pool_windows(const Call& c) {
  return windows_over(c, spatial_shape(c[0]), shape_of(c.integers("kernel_shape")), c.flag("ceil_mode"));
}

Windows convolution_windows(const Call& call, Value x, Value weights) {
  Windows windows = windows_over(call, spatial_shape(x), kernel_shape(call, weights));
  const int64_t groups = call.integer("group", 1);
  require_equal(
      x.dim(1), weights.dim(1) * groups,
      fmt::format("{} groups of weights {} do not fit the shape {}", groups, weights.shape(), x.shape()));
  return windows;
}

Ops window_ops() {
  using enum Takes;
  return {
      {"Conv", Floats, lower_conv},
      {"CausalConvWithState", Floats, lower_causal_conv},
      {"ConvTranspose", Floats, lower_conv_transpose},
      {"MaxPool", Numbers, lower_max_pool},
      {"MaxUnpool", Floats, lower_max_unpool},
      {"AveragePool", Floats,
       [](const Call& c) { return average_pool(c[0], pool_windows(c), c.flag("count_include_pad")); }},
      {"LpPool", Floats,
       [](const Call& c) { return p_norm(c, [&](Value x) { return sum_pool(x, pool_windows(c)); }); }},
      {"GlobalMaxPool", Floats,
       [](const Call& c) { return reduce(ScalarOp::Max, c[0], spatial_axes(c[0]), true); }},
      {"GlobalAveragePool", Floats, [](const Call& c) { return mean(c[0], spatial_axes(c[0]), true); }},
      {"GlobalLpPool", Floats,
       [](const Call& c) { return p_norm(c, [](Value x) { return sum(x, spatial_axes(x), true); }); }},
      {"Col2Im", Numbers, lower_col2im},
  };
}

}  // namespace ingot::onnx
