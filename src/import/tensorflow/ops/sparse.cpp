// Sparse tensors, which are int64 indices [entries, rank], values [entries] and a shape [rank].
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ops/indexing.h"
#include "ops/masks.h"
#include "ops/maths.h"
#include "ops/ordering.h"
#include "ops/unique.h"

namespace ingot::tensorflow {
namespace {

Values elements_of(Value vector) {
  require(vector.rank() == 1 && vector.dim(0).value() <= limits::kRank, "the shape {} is not that of a shape",
          vector.shape());
  Values elements;
  for (int64_t i = 0; i < vector.dim(0).value(); ++i) elements.push_back(element_of(vector, i));
  return elements;
}

Value indices_for(Value indices, const Dim& entries, const Dim& rank) {
  require(indices.rank() == 2, "the indices have the shape {} where a matrix is needed", indices.shape());
  return with_shape(indices, {entries, rank}, "the indices do not fit the values or the shape");
}

Value row_major_places(Value indices, const Values& sizes) {
  Value places = zeros({indices.dtype(), {indices.dim(0)}});
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
    places = places * sizes[axis] + take(indices, 1, axis);
  return places;
}

Value product_of(const Values& sizes) {
  Value all = integer_scalar(DType::I64, 1);
  for (const Value size : sizes) all = all * size;
  return all;
}

Values reshape_sparse(const Call& c) {
  const Values old_sizes = elements_of(c[1]);
  const Value indices = indices_for(c[0], c[0].dim(0), c[1].dim(0));
  Values sizes = elements_of(c[2]);
  require(!sizes.empty(), "a sparse tensor cannot become a scalar");
  Values given;
  for (const Value size : sizes) given.push_back(abs(size));
  const Value inferred = product_of(old_sizes) / maximum(product_of(given), 1);
  for (Value& size : sizes) {
    check_that(size >= -1, "a size is negative");
    // Sizes that stay formulas keep later shapes fixed.
    const std::optional<Shape> known = derived_sizes(size);
    size = !known || (known->at(0) != -1 && known->at(0).least() < 0) ? select(size < 0, inferred, size)
           : known->at(0) == -1                                       ? inferred
                                                                      : size;
  }
  check_that(equal(product_of(old_sizes), product_of(sizes)), "a reshape changes the number of elements");
  if (std::ranges::equal(sizes, old_sizes)) return {indices, stack(sizes, 0)};
  Value places = row_major_places(indices, old_sizes);
  Values columns(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 1;) {
    const Value next = places / sizes[axis];
    columns[axis] = places - next * sizes[axis];
    places = next;
  }
  columns[0] = places;
  return {stack(columns, 1), stack(sizes, 0)};
}

struct Filled {
  Value places;  // Of the old entries.
  Value is_empty;
  Ragged rows;
};

Filled with_empty_rows_filled(Value rows, Value row_count) {
  const Dim count = dense_size_from(row_count, rows.dim(0));
  const Value sizes = segment_sizes(checked_index(rows, count), count);
  const Value is_empty = equal(sizes, 0);
  const Value added = cast(is_empty, DType::I64);
  const Dim total = counted(size_scalar(rows.dim(0), DType::I64) + sum(added, {0}), rows.dim(0) + count);
  return {sorted_places(rows) + gather(scan(ScalarOp::Add, added, 0), {rows}, 0), is_empty,
          Ragged::of_counts_with_total(sizes + added, total)};
}

Value placed(const Filled& filled, Value entries, Value blank) {
  const Shape shape = joined(Shape{filled.rows.total}, part(entries.shape(), 1));
  return scatter(broadcast_to(blank, shape),
                 with_size(entries, 0, filled.places.dim(0), "the indices do not fit the values"),
                 {filled.places}, std::nullopt);
}

Values fill_sparse_rows(const Call& c) {
  const Value indices = indices_for(c[0], c[0].dim(0), c[2].dim(0));
  const Filled filled = with_empty_rows_filled(take(indices, 1, 0), element_of(c[2], 0));
  const Value others =
      placed(filled, slice(indices, 1, 1, indices.dim(1) - 1), integer_scalar(DType::I64, 0));
  return {concat({expand_dims(filled.rows.rows(), 1), others}, 1), placed(filled, c[1], c[3]),
          filled.is_empty, filled.places};
}

Values fill_ragged_rows(const Call& c) {
  const Filled filled = with_empty_rows_filled(c[0], c[2]);
  return {filled.rows.rows(), placed(filled, c[1], c[3]), filled.is_empty, filled.places};
}

// The indices and the values, with each entry at its place.
Values moved_to(Value places, Value indices, Value values) {
  const auto moved = [&](Value x) { return scatter(zeros(x.type()), x, {places}, std::nullopt); };
  return {moved(indices), moved(values)};
}

Values reorder_sparse(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[2].dim(0));
  const Values sizes = elements_of(c[2]);
  Value elements = scalar(DType::F64, 1);
  for (const Value size : sizes) elements = elements * cast(size, DType::F64);
  const auto by_one_key = [&] { return Values{sorted_places(row_major_places(indices, sizes))}; };
  // An axis of hashes can make the shape so large that row-major places overflow.
  const auto by_columns = [&] {
    const Value own = iota(DType::I64, indices.dim(0));
    return Values{scatter(zeros(own.type()), own, {dictionary_order(indices)}, std::nullopt)};
  };
  return moved_to(branch(elements < 0x1p62, by_one_key, by_columns)[0], indices, c[1]);
}

Values concat_sparse(const Call& c) {
  const size_t count = c.size() / 3;
  Values sizes = elements_of(c[2 * count]);
  const int axis = normalize_axis(c.integer("concat_dim"), static_cast<int>(sizes.size()));
  const Value is_joined = equal(iota(DType::I64, std::ssize(sizes)), axis);
  sizes[axis] = integer_scalar(DType::I64, 0);
  Values indices;
  for (size_t i = 0; i < count; ++i) {
    const Value shape = with_shape(c[2 * count + i], is_joined.shape(), "the tensors differ in rank");
    check_that(is_joined | equal(shape, c[2 * count]), "the tensors differ in shape");
    indices.push_back(indices_for(c[i], c[count + i].dim(0), shape.dim(0)) +
                      select(is_joined, sizes[axis], 0));
    sizes[axis] = sizes[axis] + element_of(shape, axis);
  }
  const Value all = concat(indices, 0);
  const Value values = concat(c.tensors(count, 2 * count), 0);
  return joined(moved_to(sorted_places(row_major_places(all, sizes)), all, values), Values{stack(sizes, 0)});
}

// A place without entries gets 0.
Value reduce_sparse(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[2].dim(0));
  const Values sizes = elements_of(c[2]);
  const Axes reduced = normalize_axes(integers_of(c[3]), static_cast<int>(sizes.size()));
  Shape shape, kept_shape{1};
  Values places{zeros({DType::I64, c[1].shape()})};
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(reduced, axis) > 0) {
      if (c.flag("keep_dims")) shape.emplace_back(1);
      continue;
    }
    shape.push_back(dense_size_from(sizes[axis], axis == 0 ? indices.dim(0) : 0));
    kept_shape.push_back(shape.back());
    places.push_back(checked_index(take(indices, 1, axis), shape.back()));
  }
  const Type type{c[1].dtype(), kept_shape};
  if (c.node.op == "SparseReduceSum")
    return reshape(scatter(zeros(type), c[1], places, ScalarOp::Add), shape);
  return reshape(scatter(scatter(zeros(type), c[1], places, std::nullopt), c[1], places, ScalarOp::Max),
                 shape);
}

Value add_to_dense(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[3].rank());
  const std::string differ = "the sparse and the dense tensor differ in shape";
  check_that(equal(with_shape(c[2], {c[3].rank()}, differ), size_vector(c[3].shape(), c[2].dtype())), differ);
  Values places;
  for (int axis = 0; axis < c[3].rank(); ++axis)
    places.push_back(checked_index(take(indices, 1, axis), c[3].dim(axis)));
  require(!places.empty(), "a sparse tensor cannot be a scalar");
  return scatter(c[3], c[1], places, ScalarOp::Add);
}

// The dense tensor's element at each entry. A gather clamps, and so repeats an axis of size 1.
Value dense_at_entries(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[2].dim(0));
  const Values sizes = elements_of(c[2]);
  const int missing = static_cast<int>(sizes.size()) - c[3].rank();
  require(missing >= 0, "the dense tensor has more axes than the sparse one");
  Values places;
  for (int axis = missing; axis < std::ssize(sizes); ++axis) {
    const Value own = size_scalar(c[3].dim(axis - missing), DType::I64);
    check_that(equal(own, 1) | equal(own, sizes[axis]), "the dense tensor does not fit the sparse one");
    check_index(places.emplace_back(take(indices, 1, axis)), sizes[axis]);
  }
  return places.empty() ? c[3] : gather(c[3], places, 0);
}

Value softmax_sparse(const Call& c) {
  const Values entries = reorder_sparse(c);
  require(c[2].dim(0).value() > 1, "a sparse softmax needs two axes or more");
  const Value rows = distinct(slice(entries[0], 1, 0, c[2].dim(0) - 1)).numbers;
  const auto of_row = [&](ScalarOp op, Value x) {
    return gather(scatter(broadcast_to(constant(identity_of(op, x.dtype())), x.shape()), x, {rows}, op),
                  {rows}, 0);
  };
  const Value powers = exp(entries[1] - of_row(ScalarOp::Max, entries[1]));
  return powers / of_row(ScalarOp::Add, powers);
}

Values slice_sparse(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[2].dim(0));
  const Value start = c[3];
  const Value kept =
      nonzero_positions(reduce(ScalarOp::Min, (indices >= start) & (indices < start + c[4]), {1}));
  return {gather(indices, {kept}, 0) - start, gather(c[1], {kept}, 0),
          maximum(minimum(c[4], c[2] - start), 0)};
}

Value multiply_sparse(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), 2);
  const int row_axis = c.flag("adjoint_a") ? 1 : 0;
  const Value b = c.flag("adjoint_b") ? transpose(c[3], {1, 0}) : c[3];
  const Values sizes = elements_of(with_shape(c[2], {2}, "the sparse tensor is no matrix"));
  check_that(equal(sizes[1 - row_axis], size_scalar(b.dim(0), sizes[0].dtype())),
             "the matrices do not fit each other");
  const Dim rows = dense_size_from(sizes[row_axis], indices.dim(0));
  const Value terms =
      expand_dims(c[1], 1) * gather(b, {checked_index(take(indices, 1, 1 - row_axis), b.dim(0))}, 0);
  return scatter(zeros({b.dtype(), {rows, b.dim(1)}}), terms,
                 {checked_index(take(indices, 1, row_axis), rows)}, ScalarOp::Add);
}

// `row` is empty for a vector. Values beyond the last bin are dropped, and no weights stands for ones.
Value counted_in_bins(const Call& c, const Values& row, const Shape& rows, Value values, size_t size_input) {
  const bool binary = c.flag("binary_output");
  const Value given = c[size_input + 1];
  const Value weights = binary || product(given.shape()) == 0
                            ? scalar(given.dtype(), 1)
                            : with_shape(given, values.shape(), "the weights do not fit the values");
  check_that(~(values < 0), "a value to count is negative");
  return scatter(zeros({weights.dtype(), joined(rows, Shape{size_from(c[size_input])})}), weights,
                 joined(row, Values{cast(values, DType::I64)}), binary ? ScalarOp::Max : ScalarOp::Add);
}

Value count_sparse(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[2].dim(0));
  if (indices.dim(1) == 1) return counted_in_bins(c, {}, {}, c[1], 3);
  const Dim rows = dense_size_from(element_of(c[2], 0), indices.dim(0));
  return counted_in_bins(c, {checked_index(take(indices, 1, 0), rows)}, {rows}, c[1], 3);
}

Value count_ragged(const Call& c) {
  const Ragged rows = Ragged::of_splits(c[0], c[1].dim(0));
  return counted_in_bins(c, {rows.rows()}, rows.counts.shape(), c[1], 2);
}

// The same as a sparse tensor. `rows` is no value for a vector.
Values counted_sparsely(const Call& c, Value rows, Value row_count, Value values, Value given_weights) {
  values = cast(values, DType::I64);
  check_that(values >= 0, "a value to count is negative");
  const int64_t most = c.integer("maxlength", -1);
  const Value kept = nonzero_positions(most < 0 ? values >= 0 : values < most);
  const Value pairs = gather(stack(rows ? Values{rows, values} : Values{values}, 1), {kept}, 0);
  const Distinct bins = sorted(distinct(pairs), pairs);
  const bool binary = c.flag("binary_output");
  const Value weights =
      binary || product(given_weights.shape()) == 0
          ? scalar(given_weights.dtype(), 1)
          : gather(with_shape(flatten(given_weights), values.shape(), "the weights do not fit the values"),
                   {kept}, 0);
  const Value width =
      most >= 0 ? integer_scalar(DType::I64, most)
                : maximum(maximum(reduce(ScalarOp::Max, values, {0}), 0) + 1, c.integer("minlength", -1));
  return {gather(pairs, {bins.firsts}, 0),
          scatter(zeros({weights.dtype(), bins.firsts.shape()}), broadcast_to(weights, kept.shape()),
                  {bins.numbers}, binary ? ScalarOp::Max : ScalarOp::Add),
          stack(rows ? Values{row_count, width} : Values{width}, 0)};
}

Values count_dense_sparsely(const Call& c) {
  require(c[0].rank() == 1 || c[0].rank() == 2, "cannot count values of shape {}", c[0].shape());
  const Value rows = c[0].rank() == 1
                         ? Value{}
                         : flatten(broadcast_to(positions_along(c[0].shape(), 0, DType::I64), c[0].shape()));
  return counted_sparsely(c, rows, size_scalar(c[0].dim(0), DType::I64), flatten(c[0]), c[1]);
}

Values count_sparse_sparsely(const Call& c) {
  const Value indices = indices_for(c[0], c[1].dim(0), c[2].dim(0));
  const Value rows = indices.dim(1) == 1 ? Value{} : take(indices, 1, 0);
  if (rows) check_index(rows, element_of(c[2], 0));
  return counted_sparsely(c, rows, element_of(c[2], 0), c[1], c[3]);
}

Values count_ragged_sparsely(const Call& c) {
  const Ragged rows = Ragged::of_splits(c[0], c[1].dim(0));
  return counted_sparsely(c, rows.rows(), size_scalar(rows.counts.dim(0), DType::I64), c[1], c[2]);
}

}  // namespace

Ops sparse_ops() {
  using enum Handling;
  constexpr std::string_view kParts = "output_indices output_values output_shape";
  constexpr std::string_view kCounts = "output_indices output_values output_dense_shape";
  return {
      {"SparseReshape", reshape_sparse, Computes, "output_indices output_shape"},
      {"SparseFillEmptyRows", fill_sparse_rows, Moves,
       "output_indices output_values empty_row_indicator reverse_index_map"},
      {"RaggedFillEmptyRows", fill_ragged_rows, Moves,
       "output_value_rowids output_values empty_row_indicator reverse_index_map"},
      {"SparseReorder", reorder_sparse, Moves, "output_indices output_values"},
      {"SparseSlice", slice_sparse, Moves, kParts},
      {"SparseConcat: concat_dim", concat_sparse, Moves, kParts},
      {"SparseReduceSum SparseReduceMax: keep_dims", reduce_sparse},
      {"SparseTensorDenseAdd", add_to_dense},
      {"SparseDenseCwiseAdd", [](const Call& c) { return c[1] + dense_at_entries(c); }},
      {"SparseDenseCwiseMul", [](const Call& c) { return c[1] * dense_at_entries(c); }},
      {"SparseDenseCwiseDiv",
       [](const Call& c) { return c[1] / checked_divisor(c[1], dense_at_entries(c)); }},
      {"SparseSoftmax", softmax_sparse},
      {"SparseTensorDenseMatMul: adjoint_a adjoint_b", multiply_sparse},
      {"SparseBincount: binary_output", count_sparse},
      {"RaggedBincount: binary_output", count_ragged},
      {"DenseCountSparseOutput: minlength maxlength binary_output output_type", count_dense_sparsely,
       Computes, kCounts},
      {"SparseCountSparseOutput: minlength maxlength binary_output output_type", count_sparse_sparsely,
       Computes, kCounts},
      {"RaggedCountSparseOutput: minlength maxlength binary_output output_type", count_ragged_sparsely,
       Computes, kCounts},
  };
}

}  // namespace ingot::tensorflow
