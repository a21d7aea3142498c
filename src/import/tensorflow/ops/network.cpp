// Convolution, pooling and normalisation.
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ir/fold.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/windows.h"

namespace ingot::tensorflow {
namespace {

// Places a window on an axis of this size, as the attribute `padding` says.
Window placed(const Call& c, const Window& window, const Dim& size) {
  const std::string padding = c.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  if (padding == "VALID") return window.valid(size);
  if (padding == "SAME") return window.same(size);
  const Extents amounts = part(c.integers("explicit_paddings"), 2 * static_cast<size_t>(window.axis));
  require(amounts.size() >= 2 && amounts[0] >= 0 && amounts[1] >= 0, "a padding is missing or negative");
  return window.padded(size, amounts[0], amounts[1]);
}

// The windows of a filter [taps..., in, out] over the spatial axes of `shape`.
Windows filter_windows(const Call& c, const Shape& shape, Value filter) {
  const int rank = static_cast<int>(shape.size());
  require(rank >= 3 && filter.rank() == rank, "a filter of shape {} does not fit the shape {}",
          filter.shape(), shape);
  const Extents strides = c.integers("strides", rank, 1);
  const Extents dilations = c.integers("dilations", rank, 1);
  const int first = has_channels_first(c) ? 2 : 1;
  for (const int axis : {0, first == 2 ? 1 : rank - 1})
    require(strides[axis] == 1 && dilations[axis] == 1, "only spatial axes can have strides and dilations");
  Windows windows;
  for (int axis = first; axis < first + rank - 2; ++axis)
    windows.push_back(
        placed(c, {axis, filter.dim(axis - first), strides[axis], dilations[axis]}, shape[axis]));
  return windows;
}

Value convolve(const Call& c, Value x, Value filter) {
  return convolution(x, {filter, -2, -1}, filter_windows(c, x.shape(), filter));
}

Value convolve_batches(const Call& c) {
  const int batch_rank = c[0].rank() - c[1].rank() + 1;
  require(batch_rank >= 0 && batch_rank == c.integer("batch_dims", 1),
          "batch_dims does not fit the shapes {} and {}", c[0].shape(), c[1].shape());
  return split_axis(convolve(c, merge_axes(c[0], 0, batch_rank), c[1]), 0, part(c[0].shape(), 0, batch_rank));
}

Value convolve_depthwise(const Call& c) {
  require_equal(c[0].dim(has_channels_first(c) ? 1 : -1), c[1].dim(2),
                "the filter is for another number of channels");
  return convolve(c, c[0], expand_dims(merge_axes(c[1], 2, 2), 2));
}

Value convolve_transposed(const Call& c) {
  const Value filter = c[1];
  const Value x = c[2];
  const int channels = has_channels_first(c) ? 1 : x.rank() - 1;
  Shape shape = shape_from(c[0]);
  if (std::ssize(shape) == x.rank() - 2) {
    shape.insert(shape.begin(), x.dim(0));
    shape.insert(shape.begin() + channels, filter.dim(-2));
  }
  Windows windows = filter_windows(c, shape, filter);
  const std::string misfit = fmt::format("the shape {} is not that of a convolution of {}", x.shape(), shape);
  require_equal(shape[0], x.dim(0), misfit);
  for (Window& window : windows) {
    require_equal(window.count, x.dim(window.axis), misfit);
    window.count = shape[window.axis];
  }
  const Dim groups = floor_div(shape[channels], filter.dim(-2));
  require_equal(groups * filter.dim(-2), shape[channels], misfit);
  return transposed_convolution(x, {filter, -1, -2}, windows, groups);
}

Windows pool_windows(const Call& c, const Extents& sizes, const Extents& strides) {
  const Value x = c[0];
  has_channels_first(c);  // Sizes are given for every axis, so any known layout will do.
  require(std::ssize(sizes) == x.rank() && std::ssize(strides) == x.rank(),
          "the window does not fit the shape {}", x.shape());
  Windows windows;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (sizes[axis] != 1 || strides[axis] != 1)
      windows.push_back(placed(c, {axis, sizes[axis], strides[axis]}, x.dim(axis)));
  }
  return windows;
}

// The kernel that pools over an image starts from the least finite number. Those for channels and volumes do
// not.
Value pool_image_maxima(const Call& c, const Windows& windows) {
  const Value x = c[0];
  const Value maxima = max_pool(x, windows);
  const int channels = has_channels_first(c) ? 1 : x.rank() - 1;
  const auto is_zero = [](Value side) { return is_number(side, 0); };
  const bool is_rectified = x.is(ScalarOp::Max) && std::ranges::any_of(x.node->operands, is_zero);
  if (is_rectified || c.session.as_xla || x.rank() != 4 || !is_float(x.dtype()) ||
      std::ranges::count(windows, channels, &Window::axis) > 0)
    return maxima;
  const Value start = widen(lowest(c.dtype("T", x.dtype())));
  return select(maxima < start, start, maxima);
}

Value patches(const Call& c) {
  const Value x = c[0];
  require(x.rank() == 4, "images must have four axes, not the shape {}", x.shape());
  const Extents sizes = c.integers("ksizes", 4, 1);
  const Extents strides = c.integers("strides", 4, 1);
  const Extents rates = c.integers("rates", 4, 1);
  Windows windows;
  for (const int axis : {1, 2})
    windows.push_back(placed(c, {axis, sizes[axis], strides[axis], rates[axis]}, x.dim(axis)));
  return merge_axes(sliding_windows(x, windows, scalar(x.dtype(), 0)), 3, 3);
}

Values fused_batch_norm(const Call& c) {
  const Value x = widen(c[0]);
  const int channels = normalize_axis(has_channels_first(c) ? 1 : -1, x.rank());
  BatchNormalization by{c[1], c[2], c[3], c[4], c.real("epsilon", 1e-4F)};
  Values running{by.mean, by.variance};
  if (c.flag("is_training", true)) {
    const Axes others = joined(axis_range(0, channels), axis_range(channels + 1, x.rank()));
    by.mean = mean(x, others);
    by.variance = variance(x, others);
    const Value count =
        size_as(product(x.shape(), 0, channels) * product(x.shape(), channels + 1), x.dtype());
    const Values measured{by.mean, by.variance * count / maximum(count - 1, 1)};
    const double weight = c.real("exponential_avg_factor", 1);
    for (const int i : {0, 1})
      running[i] = weight == 1 ? measured[i] : running[i] * (1 - weight) + measured[i] * weight;
  }
  return {cast(batch_normalize(x, channels, by), c[0].dtype()), running[0], running[1], by.mean, by.variance};
}

Value response_norm(const Call& c) {
  const int64_t radius = c.integer("depth_radius", 5);
  return normalize_response(c[0], -1,
                            {radius, radius, c.real("bias", 1), c.real("alpha", 1), c.real("beta", 0.5F)});
}

}  // namespace

Ops network_ops() {
  using enum Handling;
  const auto fixed_windows = [](const Call& c) {
    return pool_windows(c, c.integers("ksize"), c.integers("strides"));
  };
  return {
      {"BiasAdd: data_format; BiasAddV1",
       [](const Call& c) { return c[0] + along_axis(c[1], has_channels_first(c) ? 1 : -1, c[0].rank()); },
       Linear},
      {"Conv: strides padding explicit_paddings data_format dilations batch_dims groups", convolve_batches},
      {"Conv2D: strides use_cudnn_on_gpu padding explicit_paddings data_format dilations; Conv3D: strides "
       "padding data_format dilations",
       [](const Call& c) { return convolve(c, c[0], c[1]); }},
      {"DepthwiseConv2dNative: strides padding explicit_paddings data_format dilations", convolve_depthwise},
      {"Conv2DBackpropInput: strides use_cudnn_on_gpu padding explicit_paddings data_format dilations; "
       "Conv3DBackpropInputV2: strides padding data_format dilations",
       convolve_transposed},
      {"AvgPool AvgPool3D: ksize strides padding data_format",
       [=](const Call& c) { return average_pool(c[0], fixed_windows(c)); }},
      {"MaxPool: ksize strides padding explicit_paddings data_format; MaxPool3D: ksize strides padding "
       "data_format",
       [=](const Call& c) { return pool_image_maxima(c, fixed_windows(c)); }},
      {"MaxPoolV2: padding data_format",
       [](const Call& c) {
         return pool_image_maxima(c, pool_windows(c, integers_of(c[1]), integers_of(c[2])));
       }},
      {"ExtractImagePatches: ksizes strides rates padding", patches, Moves},
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3: epsilon exponential_avg_factor data_format "
       "is_training",
       fused_batch_norm, Plain,
       "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
      {"LRN: depth_radius bias alpha beta", response_norm},
      {"Softmax", [](const Call& c) { return softmax(c[0], -1); }},
      {"LogSoftmax", [](const Call& c) { return log_softmax(c[0], -1); }},
  };
}

}  // namespace ingot::tensorflow
