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
std::optional<double> known_number(Value value);
// Whether every element is known to be this number, with its sign if it is zero.
bool is_number(Value value, double number);
// The elements of a small integer tensor that depends on sizes alone.
std::optional<std::vector<Dim>> known_sizes(Value value);
// Likewise, and also through floats and comparisons. What the formulas need of the sizes becomes a condition.
std::optional<std::vector<Dim>> derived_sizes(Value value);

// Whether a tensor of this shape is small enough for those two.
bool may_hold_sizes(const Shape& shape);
// If a node on such tensors only moves elements, where each comes from, counting through all the operands.
std::optional<std::vector<int64_t>> sources_of_elements(const Primitive& primitive, const Values& operands,
                                                        const Type& type);

}  // namespace ingot
