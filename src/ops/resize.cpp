#include "ops/resize.h"

#include "ir/fold.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"

namespace ingot {
namespace {

// How often each element is repeated, if that is all that the positions do.
std::optional<int64_t> repeats_in(Value positions, const Dim& size) {
  const std::optional<Tensor> known = known_tensor(positions);
  if (!known || !size.is_constant() || size == 0 || known->size() % size.value() != 0) return std::nullopt;
  const int64_t times = known->size() / size.value();
  const std::vector<int64_t> sources = known->integers();
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] != i / times) return std::nullopt;
  }
  return times;
}

Value weights_for(Value x, int axis, Value weights) {
  return along_axis(cast(weights, x.dtype()), axis, x.rank());
}

}  // namespace

Value sampling_step(Sampling sampling, const Dim& from, const Dim& to) {
  const Value plain = size_as(from, DType::F32) / size_as(to, DType::F32);
  if (sampling != Sampling::AlignCorners) return plain;
  const Value gaps = size_as(to - 1, DType::F32);
  return select(gaps > 0, size_as(from - 1, DType::F32) / gaps, plain);
}

Value sampling_coordinates(Sampling sampling, Value step, const Dim& to) {
  const Value positions = iota(DType::F32, to);
  return sampling == Sampling::HalfPixel ? (positions + 0.5) * step - 0.5 : positions * step;
}

Value sample_nearest(Value x, int axis, Value coordinates) {
  const Dim& size = x.dim(normalize_axis(axis, x.rank()));
  const Value positions = clip(cast(coordinates, DType::I32), 0, size_scalar(size - 1, DType::I32));
  if (const auto times = repeats_in(positions, size)) return repeat_elements(x, axis, *times);
  return gather(x, {positions}, axis);
}

Value sample_linear(Value x, int axis, Value coordinates) {
  const Value low = sample_nearest(x, axis, floor(coordinates));
  const Value high = sample_nearest(x, axis, ceil(coordinates));
  return low + (high - low) * weights_for(x, axis, coordinates - floor(coordinates));
}

Value cubic_kernel(Value distance, double a) {
  const Value d = abs(distance);
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                select(d < 2, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a, 0));
}

Value sample_cubic(Value x, int axis, Value coordinates, double a, bool inside_only) {
  const Value size = size_as(x.dim(normalize_axis(axis, x.rank())), coordinates.dtype());
  Values places;
  Values weights;
  for (int tap = -1; tap <= 2; ++tap) {
    const Value place = places.emplace_back(floor(coordinates) + tap);
    const Value weight = cubic_kernel(coordinates - place, a);
    weights.push_back(inside_only ? select((place >= 0) & (place < size), weight, 0) : weight);
  }
  const Value total = weights[0] + weights[1] + weights[2] + weights[3];
  Value result;
  for (size_t tap = 0; tap < places.size(); ++tap) {
    const Value weight = inside_only ? weights[tap] / total : weights[tap];
    const Value term = sample_nearest(x, axis, places[tap]) * weights_for(x, axis, weight);
    result = result ? result + term : term;
  }
  return result;
}

}  // namespace ingot
