#include "ops/unique.h"

#include "ir/builder.h"
#include "ops/masks.h"
#include "ops/maths.h"
#include "ops/ordering.h"
#include "ops/sparse.h"

namespace ingot {
namespace {

Value as_rows(Value x) { return reshape(x, {x.dim(0), product(x.shape(), 1)}); }

// SplitMix64's finaliser, of uint64.
Value scrambled(Value bits) {
  bits = (bits ^ bits >> 30) * static_cast<int64_t>(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * static_cast<int64_t>(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

// In each round the elements that are still open fall into slots by a new hash, and the first in a slot
// settles all that equal it. Only collisions stay open, so a few rounds are enough.
Value first_occurrences(Value hashes, const std::function<Value(Value)>& is_same) {
  const Dim count = hashes.dim(0);
  const Dim slots = min(4 * count + 1, limits::kAxisSize);
  const Value own = iota(DType::I32, count);
  const auto round = [&](const Values& now) {
    const Value is_open = now[2] < 0;
    const Value slot =
        cast((scrambled(hashes + now[1]) >> 32) * size_scalar(slots, DType::U64) >> 32, DType::I32);
    const Value table =
        scatter(full({DType::I32, {slots}}, INT32_MAX), own, {select(is_open, slot, -1)}, ScalarOp::Min);
    const Value first = gather(table, {slot}, 0);
    const Value next = select(is_open & (equal(first, own) | is_same(first)), first, now[2]);
    return Values{reduce(ScalarOp::Min, next, {0}) < 0, now[1] + int64_t{0x1e3779b97f4a7c15}, next};
  };
  const Values start{scalar(DType::Bool, 1), scalar(DType::U64, 0), full({DType::I32, {count}}, -1)};
  Builder& builder = Builder::current();
  return builder.add_loop(start, builder.build_region(types_of(start), round))[2];
}

}  // namespace

Value Distinct::counts() const { return segment_sizes(numbers, firsts.dim(0)); }

Distinct distinct(Value hashes, const std::function<Value(Value)>& is_same) {
  const Value first = first_occurrences(hashes, is_same);
  const Value is_first = equal(first, iota(DType::I32, first.dim(0)));
  return {nonzero_positions(is_first),
          gather(scan(ScalarOp::Add, cast(is_first, DType::I32), 0), {first}, 0) - 1};
}

Distinct distinct(Value x) {
  require(x.rank() > 0, "a scalar has no elements to tell apart");
  const Value rows = as_rows(widen(x));
  Value bits = cast(rows, DType::I64);
  // The zeros are one number, and NaNs must not all want one slot.
  if (is_float(rows.dtype())) {
    bits = cast(bitcast(select(equal(rows, 0), 0, rows), signed_of_size(size_of(rows.dtype()))), DType::I64);
    bits = select(is_nan(rows), positions_along(rows.shape(), 0, DType::I64), bits);
  }
  const Value column = cast(iota(DType::I64, rows.dim(1)), DType::U64);
  const Value words = cast(bits, DType::U64);
  return distinct(
      sum(rows.dim(1) == 1 ? words : scrambled(words + scrambled(column)), {1}),
      [&](Value places) { return reduce(ScalarOp::Min, equal(rows, gather(rows, {places}, 0)), {1}); });
}

Distinct sorted(const Distinct& found, Value x) {
  const Value rows = gather(as_rows(x), {found.firsts}, 0);
  const Dim count = rows.dim(0);
  const Value order = dictionary_order(rows);
  const Value ranks = scatter(zeros(order.type()), iota(DType::I32, count), {order}, std::nullopt);
  return {gather(found.firsts, {order}, 0), gather(ranks, {found.numbers}, 0)};
}

}  // namespace ingot
