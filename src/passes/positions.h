#pragma once

#include "ir/graph.h"

namespace ingot {

// An integer tensor that holds `scale` times each element's position along an axis.
struct Positions {
  int axis;
  Dim scale;
};

std::optional<Positions> as_positions(Value value);

// Where an axis ends up in a reshape that neither splits it nor merges it with others.
std::optional<int> axis_after_reshape(const Shape& from, int axis, const Shape& to);

// The value at position 0 of an axis along which it is broadcast, or no value. The axis keeps a size of 1.
Value without_repeats(Value value, int axis);

}  // namespace ingot
