#pragma once

#include "ir/graph.h"

// Rough measures with which passes decide whether a rewrite pays.
namespace ingot {

// The elements of a shape, with a guess for each run-time axis.
double typical_size(const Shape& shape);

inline double typical_bytes(Value value) { return typical_size(value.shape()) * size_of(value.dtype()); }

// A table that a pass computes may be this large whatever it replaces: it stays in the second-level cache.
inline constexpr double kSmallTableBytes = 96 << 10;

}  // namespace ingot
