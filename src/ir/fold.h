#pragma once

#include <optional>

#include "ir/graph.h"

namespace ingot {

// A simpler value equal to the node that the Builder is about to add, or no value. Folding is exact.
Value fold(const Primitive& primitive, const Values& operands, const Type& type);

// The part of fold() that computes on small tensors of sizes.
Value fold_sizes(const Primitive& primitive, const Values& operands, const Type& type);

// The contents of a constant, or of a view of one.
std::optional<Tensor> known_tensor(Value value);
// The one element of a broadcast constant, whatever its shape.
std::optional<Tensor> known_splat(Value value);
// The elements of a small integer tensor that depends on sizes alone.
std::optional<std::vector<Dim>> known_sizes(Value value);

}  // namespace ingot
