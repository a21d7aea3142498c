#pragma once

#include "ir/ops.h"

// Operands on which the source runtimes raise an error. Each function gives its operand back, and makes the
// call's status 1 if it is bad. check_that() does the same for any condition.
namespace ingot {

// The same positions as int32 or int64, which must be in [0, extent).
Value checked_index(Value index, const Dim& extent);
void check_index(Value index, Value extent);

// An integer divisor must not be zero, if there is anything to divide.
Value checked_divisor(Value dividend, Value divisor);
// An integer exponent must not be negative.
Value checked_exponent(Value base, Value exponent);

}  // namespace ingot
