#include "ops/checks.h"

#include "ops/indexing.h"

namespace ingot {
namespace {

void check_where_used(Value holds, Value other_operand, std::string cause) {
  check_that(broadcast_to(holds, broadcast_shapes(other_operand.shape(), holds.shape())), std::move(cause));
}

}  // namespace

void check_index(Value index, Value extent) {
  check_that(~(index < 0) & (index < extent), "an index is out of range");
}

Value checked_index(Value index, const Dim& extent) {
  index = as_index(index);
  // An extent beyond the index's type would wrap.
  const Value compared = extent.most() > limits::kAxisSize ? cast(index, DType::I64) : index;
  check_index(compared, size_scalar(extent, compared.dtype()));
  return index;
}

Value checked_divisor(Value dividend, Value divisor) {
  if (is_integer(divisor.dtype()))
    check_where_used(~equal(divisor, 0), dividend, "an integer is divided by zero");
  return divisor;
}

Value checked_exponent(Value base, Value exponent) {
  if (is_signed(exponent.dtype()))
    check_where_used(~(exponent < 0), base, "an integer is raised to a negative power");
  return exponent;
}

}  // namespace ingot
