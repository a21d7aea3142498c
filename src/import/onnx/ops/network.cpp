// Softmax, normalisations and losses.
#include "import/onnx/op_table.h"
#include "ops/determinant.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/ordering.h"

namespace ingot::onnx {
namespace {

// Before opset 13, these ops work on all axes from `axis` on, as if they were one.
Op along_classes(std::string_view name, Value (*function)(Value, int)) {
  return {name, Takes::Floats, [=](const Call& c) {
            const Value x = c[0];
            if (c.opset() >= 13) return function(x, c.axis(x.rank(), -1));
            const int axis = c.axis(x.rank(), 1);
            return reshape(function(merge_axes(x, axis, x.rank() - axis), axis), x.shape());
          }};
}

Value hardmax(Value x, int axis) {
  return cast(one_hot(arg_extreme(ScalarOp::Max, x, axis), x.dim(axis), axis), x.dtype());
}

Value scale_channels(Value x, Value scale, Value offset) {
  return x * along_axis(scale, 1, x.rank()) + along_axis(offset, 1, x.rank());
}

Values lower_batch_normalization(const Call& c) {
  const Value x = c[0].rank() == 1 ? expand_dims(c[0], 1) : c[0];
  const auto operand = [&](size_t position) { return cast(c[position], x.dtype()); };
  BatchNormalization by{operand(1), operand(2), operand(3), operand(4), c.real("epsilon", 1e-5F)};
  const double momentum = c.real("momentum", 0.9F);
  if (!c.flag("spatial", true) && c[1].rank() > 1) {
    require(c.output_count() == 1, "training is not supported before opset 14");
    return {(x - by.mean) * (rsqrt(by.variance + by.epsilon) * by.scale) + by.offset};
  }
  if (!c.flag("training_mode")) {
    require(c.opset() >= 14 || c.output_count() == 1, "training is not supported before opset 14");
    return {reshape(batch_normalize(x, 1, by), c[0].shape())};
  }
  const Axes others = joined(Axes{0}, axis_range(2, x.rank()));
  by.mean = mean(x, others);
  by.variance = variance(x, others);
  const auto running = [&](size_t position, Value current) {
    return cast(operand(position) * momentum + current * (1 - momentum), c[position].dtype());
  };
  return {reshape(batch_normalize(x, 1, by), c[0].shape()), running(3, by.mean), running(4, by.variance)};
}

Value lower_instance_normalization(const Call& c) {
  return scale_channels(standardize(c[0], axis_range(2, c[0].rank()), c.real("epsilon", 1e-5F)), c[1], c[2]);
}

// Statistics are taken in the stash type or a wider one.
Value stashed(const Call& c) {
  const DType stash = c.dtype("stash_type", DType::F32);
  require(is_float(c[0].dtype()) && is_float(stash), "the op takes floats, not {} and {}", c[0].dtype(),
          stash);
  return stash == DType::F64 ? cast(c[0], stash) : widen(c[0]);
}

Value lower_group_normalization(const Call& c) {
  const Value x = stashed(c);
  const int64_t groups = c.integer("num_groups"), channels = x.dim(1).value();
  require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels, groups);
  const Value grouped = split_axis(x, 1, {groups, channels / groups});
  const Value y =
      cast(standardize(grouped, axis_range(2, grouped.rank()), c.real("epsilon", 1e-5F)), c[0].dtype());
  // Opset 18 has a scale for each group, and later ones for each channel.
  return c.opset() < 21 ? merge_axes(scale_channels(y, c[1], c[2]), 1, 2)
                        : scale_channels(merge_axes(y, 1, 2), c[1], c[2]);
}

Values lower_layer_normalization(const Call& c) {
  const Value x = stashed(c);
  const Axes axes = axis_range(c.axis(x.rank(), -1), x.rank());
  const double epsilon = c.real("epsilon", 1e-5F);
  const auto spread = [&](size_t position) { return broadcast_to(cast(c[position], x.dtype()), x.shape()); };
  const Value scaled = standardize(x, axes, epsilon) * spread(1);
  const DType stash = c.dtype("stash_type", DType::F32);
  return {cast(c.has(2) ? scaled + spread(2) : scaled, c[0].dtype()), cast(mean(x, axes, true), stash),
          cast(rsqrt(variance(x, axes, true) + epsilon), stash)};
}

Value lower_rms_normalization(const Call& c) {
  const Value x = stashed(c);
  const Axes axes = axis_range(c.axis(x.rank(), -1), x.rank());
  const Value normalized = x * rsqrt(mean(square(x), axes, true) + c.real("epsilon", 1e-5F));
  return cast(normalized * broadcast_to(cast(c[1], x.dtype()), x.shape()), c[1].dtype());
}

Value lower_mean_variance_normalization(const Call& c) {
  const Value x = c[0];
  Axes axes = normalize_axes(c.has_attribute("axes") ? c.integers("axes") : Extents{0, 2, 3}, x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());
  return (x - mean(x, axes, true)) / (sqrt(variance(x, axes, true)) + c.real("epsilon", 1e-9F));
}

Value lower_lp_normalization(const Call& c) {
  const int64_t p = c.integer("p", 2);
  require(p == 1 || p == 2, "p = {} is neither 1 nor 2", p);
  const Axes axes{c.axis(c[0].rank(), -1)};
  const Value norm = p == 1 ? sum(abs(c[0]), axes, true) : sqrt(sum(square(c[0]), axes, true));
  return select(equal(norm, 0), 0, c[0] / norm);
}

Value lower_lrn(const Call& c) {
  const int64_t size = c.integer("size");
  require(size > 0, "a neighbourhood cannot have the size {}", size);
  return normalize_response(c[0], 1,
                            {(size - 1) / 2, size / 2, c.real("bias", 1),
                             c.real("alpha", 1e-4F) / static_cast<double>(size), c.real("beta", 0.75)});
}

Value likelihood_loss(const Call& c, Value log_probabilities) {
  const Value labels = cast(c[1], DType::I64);
  const Value ignored = c.has_attribute("ignore_index") ? equal(labels, c.integer("ignore_index"))
                                                        : zeros({DType::Bool, labels.shape()});
  const Value classes = valid_index(select(ignored, 0, labels), log_probabilities.dim(1));
  const Value picked = squeeze(gather_along(log_probabilities, expand_dims(classes, 1), 1), 1);
  const Value weights = select(ignored, 0, c.has(2) ? gather(c[2], {classes}, 0) : scalar(picked.dtype(), 1));
  const Value losses = select(ignored, 0, -picked * weights);
  const std::string reduction = c.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Axes all = axis_range(0, losses.rank());
  return reduction == "sum" ? sum(losses, all) : sum(losses, all) / sum(weights, all);
}

Values lower_cross_entropy(const Call& c) {
  const Value log_probabilities = log_softmax(c[0], 1);
  return {likelihood_loss(c, log_probabilities), log_probabilities};
}

}  // namespace

Ops network_ops() {
  using enum Takes;
  return {
      along_classes("Softmax", softmax),
      along_classes("LogSoftmax", log_softmax),
      along_classes("Hardmax", hardmax),
      {"BatchNormalization", Floats, lower_batch_normalization},
      {"InstanceNormalization", Floats, lower_instance_normalization},
      {"GroupNormalization", Floats, lower_group_normalization},
      {"LayerNormalization", Anything, lower_layer_normalization},
      {"RMSNormalization", Anything, lower_rms_normalization},
      {"MeanVarianceNormalization", Floats, lower_mean_variance_normalization},
      {"LpNormalization", Floats, lower_lp_normalization},
      {"Det", Floats, [](const Call& c) { return determinant(c[0]); }},
      {"LRN", Floats, lower_lrn},
      {"NegativeLogLikelihoodLoss", Floats, [](const Call& c) { return likelihood_loss(c, c[0]); }},
      {"SoftmaxCrossEntropyLoss", Floats, lower_cross_entropy},
  };
}

}  // namespace ingot::onnx
