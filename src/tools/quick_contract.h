#pragma once

#include "ir/primitives.h"

namespace ingot {

// As evaluate(), but a large float64 contraction is about ten times quicker, and sums in another order.
// Measuring rounding errors takes dozens of evaluations.
Tensor evaluate_quickly(const Primitive& primitive, const Evaluation& context);

}  // namespace ingot
