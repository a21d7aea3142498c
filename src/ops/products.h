#pragma once

#include "ir/ops.h"

namespace ingot {

// NumPy's matmul: leading axes broadcast, and an operand may be a vector.
Value matmul(Value a, Value b, bool transpose_a = false, bool transpose_b = false);

// NumPy's einsum, with ellipses, diagonals and an optional "->". Operands are multiplied from left to right.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace ingot
