#pragma once

#include "ir/ops.h"

// The elements of a tensor that are not zero.
namespace ingot {

// Their number, if a formula for it is found. One is for any mask made by comparing positions with sizes,
// with remainders, and along one kind of diagonal.
std::optional<Dim> count_nonzero(Value x);

// Their row-major positions, as int64.
Value nonzero_positions(Value x);
// The first `count` of those, and zeros if there are too few.
Value compacted_positions(Value x, const Dim& count);
// Their positions along each axis.
Values nonzero_coordinates(Value x);

}  // namespace ingot
