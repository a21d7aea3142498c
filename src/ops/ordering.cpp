#include "ops/ordering.h"

#include "ir/measuring.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "support/error.h"

namespace ingot {
namespace {

// Up to here, comparing with every entry beats a binary search's chain of gathers.
constexpr int64_t kShortTable = 32;

// Signed integers in the order of x.
Value ordered_keys(Value x) {
  x = widen(x);
  if (size_of(x.dtype()) < 4) return cast(x, DType::I32);
  if (is_signed(x.dtype())) return x;
  const DType keys = signed_of_size(size_of(x.dtype()));
  const Value bits = bitcast(x, keys);
  if (is_unsigned(x.dtype())) return bits ^ lowest(keys);
  const Value magnitude = bits & highest(keys);
  return select(is_nan(x), highest(keys), select(bits < 0, -magnitude, magnitude));
}

}  // namespace

Value with_finite_start(ScalarOp op, Value x) {
  if (!is_float(x.dtype())) return x;
  const Value start = op == ScalarOp::Max ? lowest(x.dtype()) : highest(x.dtype());
  return select(op == ScalarOp::Max ? x > start : x < start, x, start);
}

Value arg_extreme(ScalarOp op, Value x, int axis, bool last) {
  x = widen(x);
  const Dim& size = x.dim(normalize_axis(axis, x.rank()));
  require_at_most(1, size, "an empty axis has no extreme");
  const Value found = equal(x, reduce(op, x, {axis}, true)) | is_nan(x);
  const Value positions = positions_along(x.shape(), axis);
  return last ? reduce(ScalarOp::Max, select(found, positions, 0), {axis})
              : reduce(ScalarOp::Min, select(found, positions, size_scalar(size, DType::I32)), {axis});
}

Ranked top_k(Value x, const Dim& k, int axis, bool largest) {
  const Value keys = ordered_keys(move_axis(x, axis, -1));
  const Value positions = move_axis(top_k_positions(largest ? keys : ~keys, k), -1, axis);
  return {gather_along(x, positions, axis), positions};
}

Dim top_count(Value k, const Dim& length) {
  return size_within(k, length, "k is negative, or greater than the axis");
}

// The sort is stable, so it takes the last column first.
Value dictionary_order(Value rows) {
  const Dim count = rows.dim(0);
  return repeat(rows.dim(1), {iota(DType::I32, count)}, [&](Value step, const Values& now) {
    const Value column = gather(rows, {size_scalar(rows.dim(1) - 1, DType::I64) - step}, 1);
    return Values{gather(now[0], {top_k(gather(column, now, 0), count, 0, false).positions}, 0)};
  })[0];
}

Value search_sorted(Value table, Value values, bool after_equals) {
  const int batch_rank = table.rank() - 1;
  require(batch_rank >= 0 && batch_rank <= values.rank(),
          "cannot search a table of shape {} for the shape {}", table.shape(), values.shape());
  const auto before = [&](Value entry, Value value) {
    return after_equals ? ~(value < entry) : entry < value;
  };
  const Dim size = table.dim(-1);
  if (!size.is_constant() || size.value() <= kShortTable) {
    const Shape spread =
        joined(part(table.shape(), 0, batch_rank), Shape(values.rank() - batch_rank, 1), Shape{size});
    return sum(cast(before(reshape(table, spread), expand_dims(values, -1)), DType::I32), {-1});
  }
  Value low = zeros({DType::I32, values.shape()});
  for (int64_t left = size.value(); left > 0;) {
    const int64_t step = std::max<int64_t>(left / 2, 1);
    low = select(before(gather(table, {low + (step - 1)}, batch_rank, batch_rank), values), low + step, low);
    left -= step;
  }
  return low;
}

Value look_up(Value sorted_keys, Value values, Value keys, Value missing) {
  if (sorted_keys.dim(0) == 0) return broadcast_to(missing, keys.shape());
  const Value place = search_sorted(sorted_keys, keys, false);
  return select(equal(gather(sorted_keys, {place}, 0), keys), gather(values, {place}, 0), missing);
}

}  // namespace ingot
