#pragma once

#include "ir/graph.h"

// Rough measures with which passes decide whether a rewrite pays.
namespace ingot {

// The elements of a shape whose run-time axes are typical.
double typical_size(const Shape& shape);

inline double typical_bytes(Value value) { return typical_size(value.shape()) * size_of(value.dtype()); }

// A table that a pass computes may be this large whatever it replaces.
inline constexpr double kSmallTableBytes = 96 << 10;

// Adding a huge number and taking it away again is how models round, so a larger addend stays where it is.
inline constexpr double kLargestMovedShift = 1e3;
// Terms that cancelled before they met a larger weight could overflow apart.
inline constexpr double kLargestRegroupedWeight = 1e6;

}  // namespace ingot
