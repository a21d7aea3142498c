#pragma once

#include "ir/ops.h"

// Extremes, sorting and searching. Positions are int32.
namespace ingot {

// The position of the first, or the last, Max or Min along an axis, which leaves the shape. NaN wins.
Value arg_extreme(ScalarOp op, Value x, int axis, bool last = false);

// Some kernels start a Max from the least finite float, or a Min from the greatest, and move on only for a
// better one, which NaN is not. This puts that start in place of whatever would not beat it.
Value with_finite_start(ScalarOp op, Value x);

struct Ranked {
  Value values, positions;
};
// The k largest or smallest along an axis, in that order; of equals the earliest first. NaN is the largest
// value.
Ranked top_k(Value x, const Dim& k, int axis = -1, bool largest = true);

// The k of that, from an operand.
Dim top_count(Value k, const Dim& length);

// The positions of a matrix's rows, sorted as in a dictionary; of equals the earliest first.
Value dictionary_order(Value rows);

// How many elements of a sorted table [B.., n] come before each of the values [B.., J..]: those that are
// less, or with `after_equals` those that are not greater.
Value search_sorted(Value table, Value values, bool after_equals);

// The entry of `values` for each key, or `missing`. `sorted_keys` ascend.
Value look_up(Value sorted_keys, Value values, Value keys, Value missing);

}  // namespace ingot
