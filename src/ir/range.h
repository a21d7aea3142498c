#pragma once

#include <optional>

#include "ir/dim.h"
#include "ir/scalar_op.h"

// Bounds on integers, for the values of a graph and the expressions of a kernel alike. They are sizes, so the
// algebra of sizes does the proving.
namespace ingot {

struct Range {
  Dim low, high;

  bool is(int64_t value) const { return low == value && high == value; }
};
using KnownRange = std::optional<Range>;

// `exact` if the type holds it, and otherwise all that a value of the type may be, if that is of any use.
KnownRange range_in(DType dtype, const KnownRange& exact);

// Of an op's result.
KnownRange range_of(ScalarOp op, const std::vector<KnownRange>& operands, DType dtype);

}  // namespace ingot
