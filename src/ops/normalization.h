#pragma once

#include "ir/ops.h"

namespace ingot {

// A vector shaped to broadcast along one axis of a tensor of the given rank.
Value along_axis(Value vector, int axis, int rank);

// Integers are summed in 64 bits, and the quotient truncated.
Value mean(Value x, const Axes& axes, bool keep_dims = false);
// The biased variance.
Value variance(Value x, const Axes& axes, bool keep_dims = false);

Value softmax(Value x, int axis);
Value log_softmax(Value x, int axis);

// (x - mean) / sqrt(variance + epsilon) over the axes: the core of layer, group and instance normalisation.
Value standardize(Value x, const Axes& axes, double epsilon);

struct BatchNormalization {
  Value scale, offset, mean, variance;  // Vectors.
  double epsilon;
};
Value batch_normalize(Value x, int channel_axis, const BatchNormalization& by);

struct ResponseNormalization {
  int64_t before, after;  // Neighbours on each side.
  double bias, alpha, beta;
};
// x / (bias + alpha * the sum of the neighbourhood's squares) ^ beta.
Value normalize_response(Value x, int channel_axis, const ResponseNormalization& by);

}  // namespace ingot
