// Ops that sort elements into groups by their values or by ids.
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ir/subsets.h"
#include "ops/indexing.h"
#include "ops/masks.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/unique.h"

namespace ingot::tensorflow {
namespace {

Distinct distinct_strings(const Texts& texts) {
  require(texts.spans.rank() == 1, "strings of shape {} stand where a vector is needed", texts.shape());
  // Strings that collide under a fingerprint would make it slow, and nobody can make many that do under this.
  const Value hashes = hashed(procedures::Name::sip_hash, texts, {settings({0, 0})});
  return distinct(
      hashes, [&](Value places) { return equal(texts, texts.with_spans(gather(texts.spans, {places}, 0))); });
}

Data lower_unique(const Call& c) {
  const std::optional<Texts> texts = is_text(c.resolved(0)) ? std::optional(c.texts_at(0)) : std::nullopt;
  const Value x = texts ? texts->spans : c[0];
  const Extents axes = c.size() > 1 ? integers_of(c[1]) : Extents{};
  require(axes.size() == 1 || (axes.empty() && x.rank() == 1), "the shape {} needs one axis to be named",
          x.shape());
  const int axis = axes.empty() ? 0 : normalize_axis(axes[0], x.rank());
  const Distinct found = texts ? distinct_strings(*texts) : distinct(move_axis(x, axis, 0));
  const Value elements = gather(x, {found.firsts}, axis);
  const DType index_type = c.dtype("out_idx", DType::I32);
  // Equal floats may differ in the sign of zero.
  if (x.rank() == 1 && !texts && is_integer(x.dtype()))
    note_subset({.members = elements, .all = x, .numbers = cast(found.numbers, index_type)});
  return {texts ? Datum(texts->with_spans(elements)) : Datum(elements), cast(found.numbers, index_type),
          cast(found.counts(), index_type)};
}

Data list_difference(const Call& c) {
  const bool has_strings = is_text(c.resolved(0));
  const std::vector<Texts> lists =
      has_strings ? on_one_heap({c.texts_at(0), c.texts_at(1)}) : std::vector<Texts>{{{}, c[0]}, {{}, c[1]}};
  const Value x = lists[0].spans;
  const Value y = lists[1].spans;
  require(x.rank() == 1 && y.rank() == 1, "the shapes {} and {} are not those of vectors", x.shape(),
          y.shape());
  const Value both = concat({y, x}, 0);
  const Distinct found = has_strings ? distinct_strings(lists[0].with_spans(both)) : distinct(both);
  const Value first = gather(found.firsts, {slice(found.numbers, 0, y.dim(0), x.dim(0))}, 0);
  const Value kept = nonzero_positions(first >= size_scalar(y.dim(0), DType::I64));
  const Value values = gather(x, {kept}, 0);
  return {has_strings ? Datum(lists[0].with_spans(values)) : Datum(values),
          cast(kept, c.dtype("out_idx", DType::I32))};
}

// With the axes of the ids merged into one.
Value rows_by_id(Value data, Value ids) {
  require(ids.rank() <= data.rank(), "ids of shape {} do not fit data of shape {}", ids.shape(),
          data.shape());
  const Shape rest = part(data.shape(), ids.rank());
  return reshape(with_shape(data, joined(ids.shape(), rest), "the ids do not fit the data"),
                 joined(Shape{product(ids.shape())}, rest));
}

Values partition(const Call& c) {
  const int64_t count = c.integer("num_partitions");
  require(count > 0 && count <= limits::kMeasuredSizes, "cannot make {} partitions", count);
  const Value rows = rows_by_id(c[0], c[1]);
  const Value ids = flatten(checked_index(c[1], count));
  Values parts;
  for (int64_t i = 0; i < count; ++i) {
    const Value kept = nonzero_positions(equal(ids, i));
    note_subset({kept, equal(ids, i)});
    parts.push_back(gather(rows, {kept}, 0));
  }
  c.session.partition_counts[ids] = count;
  return parts;
}

// The ids of a DynamicPartition, if these are all its parts of 0, 1, 2, ...
Value partitioning_of(const Call& c, const Values& positions) {
  const Subset* first = subset_of(positions[0]);
  const Value ids =
      first && first->mask && first->mask.is(ScalarOp::Equal) ? first->mask.operand(0) : Value{};
  const auto count = c.session.partition_counts.find(ids);
  if (count == c.session.partition_counts.end() || count->second != std::ssize(positions)) return {};
  for (int64_t i = 0; i < count->second; ++i) {
    const Value all = over_whole(positions[i]);
    if (!all || !all.as<Iota>() || subset_of(positions[i])->mask != equal(ids, i)) return {};
  }
  return ids;
}

// A lookup in each shard of a table, stitched together, is one lookup in the joined shards.
Value sharded_lookup(const Call& c, const Values& positions, const Values& parts) {
  const Value shards = partitioning_of(c, positions);
  if (!shards) return {};
  Values tables;
  Value index;
  Extents starts;
  int64_t rows = 0, bytes = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value lookup = subset_of(parts[i]) == subset_of(positions[i]) ? over_whole(parts[i]) : Value{};
    if (!lookup || !lookup.as<Gather>() || lookup.as<Gather>()->axis != 0 ||
        lookup.node->operands.size() != 2)
      return {};
    const auto* table = lookup.operand(0).as<Constant>();
    if (i == 0) index = lookup.operand(1);
    if (!table || table->value.is_outsized() || lookup.operand(1) != index || index.rank() != 1) return {};
    const int64_t length = table->value.shape()[0];
    bytes += table->value.bytes();
    if (length == 0 || bytes > limits::kConstantBytes) return {};
    tables.push_back(lookup.operand(0));
    starts.push_back(std::exchange(rows, rows + length));
  }
  // An index need not have been checked against its own shard.
  const auto of_shard = [&](const Extents& each) {
    return gather(integer_vector(DType::I64, each), {shards}, 0);
  };
  const Value start = of_shard(starts);
  const Value last = of_shard(joined(part(starts, 1), Extents{rows})) - start - 1;
  const Value within = minimum(maximum(cast(index, DType::I64), 0), last);
  return gather(constant(constant_of(concat(tables, 0))), {start + within}, 0);
}

Value stitch(const Call& c) {
  const size_t count = c.size() / 2;
  require(count > 0, "there is nothing to stitch");
  if (const Value rows = sharded_lookup(c, c.tensors(0, count), c.tensors(count, 2 * count))) return rows;
  Value last = integer_scalar(DType::I64, -1);
  Dim entries;
  for (const Value indices : c.tensors(0, count)) {
    check_that(~(indices < 0), "an index is negative");
    last = maximum(last, reduce(ScalarOp::Max, cast(flatten(indices), DType::I64), {0}));
    entries += product(indices.shape());
  }
  const Dim size = is_found_in_data(last, true) ? size_in_data(last + 1, entries) : dim_of(last + 1);
  Value merged = zeros({c[count].dtype(), joined(Shape{size}, part(c[count].shape(), c[0].rank()))});
  for (size_t i = 0; i < count; ++i)
    merged = scatter(merged, rows_by_id(c[count + i], c[i]), {flatten(c[i])}, std::nullopt);
  return merged;
}

Op unsorted_segments(std::string_view names, ScalarOp op) {
  return {names, [op](const Call& c) {
            const Dim count =
                is_found_in_data(c[2], true) ? size_in_data(c[2], product(c[1].shape())) : size_from(c[2]);
            return reduce_segments(op, rows_by_id(c[0], c[1]), flatten(c[1]), count,
                                   c.dtype("T", c[0].dtype()));
          }};
}

// Divides by the number of a segment's terms, or by its root.
Value averaged(Value sums, Value ids, bool by_root) {
  const Value sizes = maximum(segment_sizes(as_index(ids), sums.dim(0)), 1);
  const Value divisors = with_trailing_axes(cast(sizes, sums.dtype()), sums.rank() - 1);
  return sums / (by_root ? sqrt(divisors) : divisors);
}

// An empty segment is 1 for a product, and otherwise 0.
Op sorted_segments(std::string_view name, ScalarOp op) {
  return {name, [op](const Call& c) {
            const Dim count = sorted_segment_count(c[1]);
            const Value rows = rows_by_id(c[0], c[1]);
            const Shape shape = joined(Shape{count}, part(rows.shape(), 1));
            const Value totals = scatter(broadcast_to(constant(identity_of(op, rows.dtype())), shape), rows,
                                         {as_index(c[1])}, op);
            if (c.node.op == "SegmentMean") return averaged(totals, c[1], false);
            if (op == ScalarOp::Add || op == ScalarOp::Mul) return totals;
            const Value sizes = segment_sizes(as_index(c[1]), count);
            return select(with_trailing_axes(sizes > 0, shape.size() - 1), totals, 0);
          }};
}

Value sparse_segments(const Call& c) {
  require(c[1].rank() == 1, "indices of shape {} stand where a vector is needed", c[1].shape());
  const Value ids = as_index(c[2]);
  Dim count;
  if (c.size() > 3) {
    count = is_found_in_data(c[3], true) ? size_in_data(c[3], ids.dim(0)) : size_from(c[3]);
    check_that(is_ascending(checked_index(ids, count)), "the segment ids are out of order");
  } else {
    count = sorted_segment_count(ids);
  }
  const Value rows = rows_by_id(gather_indexed(c[0], c[1], 0, 0), ids);
  const Value sums =
      scatter(zeros({rows.dtype(), joined(Shape{count}, part(rows.shape(), 1))}), rows, {ids}, ScalarOp::Add);
  return c.node.op.starts_with("SparseSegmentSum")
             ? sums
             : averaged(sums, ids, c.node.op.starts_with("SparseSegmentSqrtN"));
}

}  // namespace

Ops segment_ops() {
  using enum Handling;
  return {
      {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2: out_idx", lower_unique, Plain, "y idx count"},
      {"ListDiff: out_idx", list_difference, Plain, "out idx"},
      {"DynamicPartition: num_partitions", partition, Moves},
      {"DynamicStitch ParallelDynamicStitch", stitch, Moves},
      unsorted_segments("SegmentSumV2 UnsortedSegmentSum", ScalarOp::Add),
      unsorted_segments("SegmentProdV2 UnsortedSegmentProd", ScalarOp::Mul),
      unsorted_segments("SegmentMaxV2 UnsortedSegmentMax", ScalarOp::Max),
      unsorted_segments("SegmentMinV2 UnsortedSegmentMin", ScalarOp::Min),
      sorted_segments("SegmentSum SegmentMean", ScalarOp::Add),
      sorted_segments("SegmentProd", ScalarOp::Mul),
      sorted_segments("SegmentMax", ScalarOp::Max),
      sorted_segments("SegmentMin", ScalarOp::Min),
      {"SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments "
       "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments: sparse_gradient",
       sparse_segments},
  };
}

}  // namespace ingot::tensorflow
