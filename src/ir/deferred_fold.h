#pragma once

#include "ir/primitives.h"

namespace ingot {

// What the primitive evaluates to, as a deferred tensor. None if the result is small, or cannot be made in
// pieces.
std::optional<Tensor> deferred_result(const Primitive& primitive, const std::vector<Tensor>& operands,
                                      DType dtype, const Extents& shape);

}  // namespace ingot
