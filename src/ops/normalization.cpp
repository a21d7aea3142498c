#include "ops/normalization.h"

#include "ops/maths.h"
#include "ops/windows.h"
#include "support/error.h"

namespace ingot {

Value along_axis(Value vector, int axis, int rank) {
  require(vector.rank() == 1, "an operand has the shape {} where a vector is needed", vector.shape());
  Shape shape(rank - normalize_axis(axis, rank), 1);
  shape[0] = vector.dim(0);
  return reshape(vector, shape);
}

Value mean(Value x, const Axes& axes, bool keep_dims) {
  Shape reduced(x.rank(), 1);
  for (const int axis : axes) {
    const int position = normalize_axis(axis, x.rank());
    reduced[position] = x.dim(position);
  }
  const DType dtype = x.dtype();
  const DType wide = is_float(dtype) ? dtype : is_signed(dtype) ? DType::I64 : DType::U64;
  return cast(sum(cast(x, wide), axes, keep_dims) / size_as(product(reduced), wide), dtype);
}

Value variance(Value x, const Axes& axes, bool keep_dims) {
  return mean(square(x - mean(x, axes, true)), axes, keep_dims);
}

Value softmax(Value x, int axis) {
  const Value weights = exp(x - reduce(ScalarOp::Max, x, {axis}, true));
  return weights * (1 / sum(weights, {axis}, true));
}

// The 1 of the greatest element stays out of the sum, so the log of a probability near 1 keeps its precision.
Value log_softmax(Value x, int axis) {
  const Value shifted = x - reduce(ScalarOp::Max, x, {axis}, true), greatest = equal(shifted, 0);
  const Value ties = sum(cast(greatest, x.dtype()), {axis}, true) - 1;
  return shifted - log1p(sum(select(greatest, 0, exp(shifted)), {axis}, true) + ties);
}

Value standardize(Value x, const Axes& axes, double epsilon) {
  return (x - mean(x, axes, true)) * rsqrt(variance(x, axes, true) + epsilon);
}

Value batch_normalize(Value x, int channel_axis, const BatchNormalization& by) {
  const auto spread = [&](Value vector) { return along_axis(vector, channel_axis, x.rank()); };
  return (x - spread(by.mean)) * spread(rsqrt(by.variance + by.epsilon) * by.scale) + spread(by.offset);
}

Value normalize_response(Value x, int channel_axis, const ResponseNormalization& by) {
  require(by.before >= 0 && by.after >= 0, "a neighbourhood cannot have a negative size");
  const int axis = normalize_axis(channel_axis, x.rank());
  const Window around = Window{axis, Dim(by.before) + by.after + 1}.padded(x.dim(axis), by.before, by.after);
  return x * power(by.bias + by.alpha * sum_pool(square(x), {around}), scalar(x.dtype(), -by.beta));
}

}  // namespace ingot
