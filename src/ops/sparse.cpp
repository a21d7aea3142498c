#include "ops/sparse.h"

#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ops/array_ops.h"
#include "ops/checks.h"
#include "ops/ordering.h"

namespace ingot {
namespace {

Value as_counts(Value x) {
  require(x.rank() == 1 && is_integer(x.dtype()), "{} stands where a vector of integers is needed",
          x.type().text());
  return cast(x, DType::I64);
}

}  // namespace

Ragged Ragged::of_counts(Value counts, const Dim& allowance) {
  // So that the sum cannot overflow.
  counts = minimum(as_counts(counts), limits::kAxisSize + 1);
  return of_counts_with_total(counts, size_in_data(sum(counts, {0}), allowance));
}

Ragged Ragged::of_counts_with_total(Value counts, const Dim& total) {
  return {counts, scan(ScalarOp::Add, counts, 0), total};
}

Ragged Ragged::of_splits(Value splits, const Dim& total) {
  splits = as_counts(splits);
  require_at_most(1, splits.dim(0), "a ragged tensor has no row splits");
  const Dim count = splits.dim(0) - 1;
  const Value ends = slice(splits, 0, 1, count);
  const Value counts = ends - slice(splits, 0, 0, count);
  const std::string cause = "the row splits do not ascend from 0 to the number of values";
  check_that(equal(take(splits, 0, 0), 0) & equal(take(splits, 0, count), size_scalar(total, DType::I64)),
             cause);
  check_that(counts >= 0, cause);
  return {counts, ends, total};
}

Ragged Ragged::of_sorted_rows(Value rows, const Dim& row_count) {
  check_that(is_ascending(checked_index(rows, row_count)), "the rows of the entries are out of order");
  return of_counts_with_total(segment_sizes(rows, row_count), rows.dim(0));
}

Value Ragged::splits() const { return concat({zeros({DType::I64, {1}}), ends}, 0); }

// An entry's row is the number of rows that end at or before it.
Value Ragged::rows() const { return scan(ScalarOp::Add, segment_sizes(ends, total), 0); }

Value Ragged::places() const { return iota(DType::I64, total) - gather(starts(), {rows()}, 0); }

Value Ragged::longest() const { return maximum(reduce(ScalarOp::Max, counts, {0}), 0); }

Value Ragged::dense_shape() const { return stack({size_scalar(counts.dim(0), DType::I64), longest()}, 0); }

Shape dense_shape_from(Value sizes, const Dim& entries) {
  if (derived_sizes(sizes) || !may_hold_sizes(sizes.shape()) || !is_found_in_data(sizes, true))
    return shape_from(sizes);
  Shape shape;
  for (int64_t i = 0; i < product(sizes.shape()).value(); ++i)
    shape.push_back(size_in_data(element_of(sizes, i), i == 0 ? entries : 0));
  return shape;
}

Dim dense_size_from(Value size, const Dim& entries) {
  return dense_shape_from(reshape(size, {1}), entries)[0];
}

Value is_ascending(Value x) {
  const Value before = gather(x, {iota(DType::I32, x.dim(0)) - 1}, 0);
  return reduce(ScalarOp::Min, before <= x, {0});
}

Dim sorted_segment_count(Value ids) {
  ids = as_counts(ids);
  check_that(is_ascending(ids), "the segment ids are out of order");
  check_that(ids >= 0, "a segment id is negative");
  const Value count = minimum(maximum(reduce(ScalarOp::Max, ids, {0}), -1), limits::kAxisSize) + 1;
  return is_found_in_data(ids, true) ? size_in_data(count, ids.dim(0)) : dim_of(count);
}

Value segment_sizes(Value ids, const Dim& count) {
  return scatter(zeros({DType::I64, {count}}), full({DType::I64, ids.shape()}, 1), {ids}, ScalarOp::Add);
}

Value sorted_places(Value keys) {
  const Dim count = keys.dim(0);
  const Value own = iota(DType::I64, count);
  const auto by_sorting = [&] {
    return Values{scatter(zeros(own.type()), own, {top_k(keys, count, 0, false).positions}, std::nullopt)};
  };
  return branch(is_ascending(keys), [&] { return Values{own}; }, by_sorting)[0];
}

}  // namespace ingot
