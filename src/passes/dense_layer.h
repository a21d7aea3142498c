#pragma once

#include "ir/graph.h"

namespace ingot {

// A float Contract with constant weights, seen as a matrix applied along one axis of its input.
struct DenseLayer {
  Value input;
  int axis;
  Value stored_weights;  // As the Contract has them.
  Tensor weights;        // [input.dim(axis), units]
  View arrangement;      // From the input's shape with `units` along the axis, to the Contract's.
};

std::optional<DenseLayer> as_dense_layer(const Node& node, const Values& operands);

// x times a matrix along one axis, whose place the matrix's columns take.
Value apply_matrix(Value x, int axis, const Tensor& matrix);
// The same, worked out now.
Tensor apply_matrix(const Tensor& x, int axis, const Tensor& matrix);

}  // namespace ingot
