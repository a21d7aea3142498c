#pragma once

#include "ir/ops.h"

// Resizing, one axis at a time.
namespace ingot {

// Where the centres of a resized axis's elements lie in the original.
enum class Sampling : uint8_t {
  Asymmetric,    // i * step
  AlignCorners,  // The first and last elements coincide.
  HalfPixel,     // (i + 1/2) * step - 1/2
};

// The float32 distance between two elements of the result, counted in elements of the original.
Value sampling_step(Sampling sampling, const Dim& from, const Dim& to);
// A float32 vector of `to` coordinates.
Value sampling_coordinates(Sampling sampling, Value step, const Dim& to);

// These read `x` at a vector of coordinates along one axis. Beyond its ends, the edge repeats.
// Here the coordinates are already whole numbers.
Value sample_nearest(Value x, int axis, Value coordinates);
Value sample_linear(Value x, int axis, Value coordinates);
// Keys' cubic kernel with the parameter `a`. With `inside_only`, taps beyond the ends get no weight.
Value sample_cubic(Value x, int axis, Value coordinates, double a, bool inside_only);

// The weight of that kernel at a distance.
Value cubic_kernel(Value distance, double a);

}  // namespace ingot
