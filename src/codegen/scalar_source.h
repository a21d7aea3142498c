#pragma once

#include <string>
#include <vector>

#include "ir/scalar_op.h"

namespace ingot::codegen {

// A scalar op as the body of a C++ function of the operands x0, x1 and x2, with the bits that compiled code
// has under --reproducible. It uses the helpers of emit/row_header.cpp.
std::string scalar_source(ScalarOp op, const std::vector<DType>& operands, DType result);

// The C++ for a number.
std::string real_literal(double value, bool is_single);

}  // namespace ingot::codegen
