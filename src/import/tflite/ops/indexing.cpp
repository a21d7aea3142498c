// Ops that read or write at positions that are given as tensors.
#include "ops/indexing.h"

#include "import/tflite/op_table.h"
#include "import/tflite/products.h"
#include "ir/fold.h"
#include "ops/array_ops.h"
#include "ops/boxes.h"
#include "ops/masks.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/ordering.h"
#include "ops/sparse.h"
#include "ops/unique.h"

namespace ingot::tflite {
namespace {

Value slice_with_strides(const Call& c) {
  const auto& o = c.options<schema::StridedSliceOptions>();
  const SliceMasks masks{o.begin_mask(), o.end_mask(), o.ellipsis_mask(), o.new_axis_mask(),
                         o.shrink_axis_mask()};
  Value begins = c[1];
  // Unlike TensorFlow, the kernel heeds the mask of the start where it takes one position.
  if (const int64_t both = masks.begin & masks.shrink_axis) {
    const Value bits = integer_scalar(DType::I64, both) >> iota(DType::I64, begins.dim(0));
    begins = select(equal(bits & 1, 0), begins, 0);
  }
  if (!o.offset()) return strided_slice(c[0], begins, c[2], c[3], masks);
  // The ends are then lengths, which the kernel adds to starts that it has already clamped.
  require(masks.begin == 0 && masks.end == 0 && masks.ellipsis == 0 && masks.new_axis == 0 &&
              masks.shrink_axis == 0 &&
              std::ranges::all_of(integers_of(c[3]), [](int64_t step) { return step == 1; }),
          "a slice by lengths cannot have masks or steps");
  Value x = c[0];
  const Shape lengths = shape_from(c[2]);
  for (int axis = 0; axis < std::ssize(lengths); ++axis)
    x = dynamic_slice(x, axis, wrap_negative(take(c[1], 0, axis), x.dim(axis)), lengths[axis]);
  return x;
}

Value gather_operand(const Call& c) {
  const auto& options = c.options<schema::GatherOptions>();
  return gather_checked(c[0], c[1], options.axis(), options.batch_dims());
}

// A table of bytes stays one; only the rows that are read become real numbers.
Value look_up_rows(const Call& c) {
  const Value table = c[1];
  const Value rows = gather_checked(table, c[0], 0, 0);
  if (c.output_dtype() == table.dtype()) return rows;
  require(table.dtype() == DType::I8 && c[0].rank() == 1, "a table of type {} is not supported",
          table.dtype());
  const Value scales = scale_vector(symmetric_scales(c.declared(1), table, 0));
  return cast(rows, DType::F32) *
         (scales.dim(0) == 1 ? scales : along_axis(gather(scales, {c[0]}, 0), 0, rows.rank()));
}

Value scatter_into_zeros(const Call& c) {
  const DType dtype = c[1].dtype();
  return scatter_nd(zeros({dtype, shape_from(c[2])}), c[0], c[1],
                    dtype == DType::Bool ? ScalarOp::Max : ScalarOp::Add);
}

// Starts are clamped so that the update fits.
Value update_slice(const Call& c) {
  const Value x = c[0];
  const Value update = c[1];
  const std::string misfit =
      fmt::format("an update of shape {} does not fit the shape {}", update.shape(), x.shape());
  require(update.rank() == x.rank() && c[2].shape() == Shape{x.rank()} && update.dtype() == x.dtype(), "{}",
          misfit);
  // Leading axes that are replaced whole need no index, which leaves the rows of a batch independent.
  int whole = 0;
  while (whole < x.rank() && update.dim(whole) == x.dim(whole)) ++whole;
  int end = x.rank();
  while (end > whole && update.dim(end - 1) == x.dim(end - 1)) --end;
  const Shape indexed = part(update.shape(), whole, end);
  Values indices;
  for (int axis = whole; axis < end; ++axis) {
    require_at_most(update.dim(axis), x.dim(axis), misfit);
    const Value start =
        clip(take(c[2], 0, axis), 0, size_scalar(x.dim(axis) - update.dim(axis), c[2].dtype()));
    indices.push_back(start + positions_along(indexed, axis - whole, start.dtype()));
  }
  return indices.empty() ? update : scatter(x, update, indices, std::nullopt, whole);
}

// The converter multiplies sizes with this op when it takes an einsum apart, and they must stay sizes.
Value multiply_sizes(Value data, Value ids, const Dim& count) {
  const std::optional<std::vector<Dim>> sizes = known_sizes(data);

  if (!sizes || !known_tensor(ids) || data.rank() != 1 || ids.shape() != data.shape()) return {};
  if (is_static(*sizes) || !count.is_constant() || count.value() > limits::kRank) return {};
  std::vector<Dim> products(count.value(), 1);
  for (size_t i = 0; const int64_t id : integers_of(ids)) {
    require(id < count.value(), "there is no segment {}", id);
    if (id >= 0) products[id] *= (*sizes)[i];
    ++i;
  }
  return size_vector(products, data.dtype());
}

Op unsorted_segments(std::string_view name, ScalarOp op) {
  return {name, [op](const Call& c) {
            const Dim count = size_from(c[2]);
            const Value sizes = op == ScalarOp::Mul ? multiply_sizes(c[0], c[1], count) : Value{};
            // The kernels pass over NaN when they compare.
            const bool compares = op == ScalarOp::Max || op == ScalarOp::Min;
            const Value data = compares ? with_finite_start(op, c[0]) : c[0];
            return sizes ? sizes : reduce_segments(op, data, c[1], count, data.dtype());
          }};
}

// The last id decides the result's size.
Value sum_sorted_segments(const Call& c) {
  return reduce_segments(ScalarOp::Add, c[0], c[1], sorted_segment_count(c[1]), c[0].dtype());
}

Values distinct_elements(const Call& c) {
  require(c[0].rank() == 1, "the shape {} is not that of a vector", c[0].shape());
  const Distinct found = distinct(c[0]);
  return {gather(c[0], {found.firsts}, 0), cast(found.numbers, c.output_dtype(1))};
}

// The results are always padded.
Values suppress_boxes(const Call& c) {
  const Value softness = c.has(5) ? reshape(c[5], {}) : Value{};
  if (softness) check_that(softness >= 0, "sigma is negative");
  const KeptBoxes kept =
      suppress_overlaps(expand_dims(c[0], 0), expand_dims(c[1], 0),
                        {reshape(c[2], {}), reshape(c[3], {}), reshape(c[4], {}), softness, true});
  const auto padded = [&](Value list) {
    return pad_with_zeros(flatten(list), 0, 0, size_from(c[2]) - list.dim(1));
  };
  const Value places = padded(maximum(kept.places, 0));
  const Value count = sum(cast(kept.places >= 0, DType::I32), {0, 1});
  return softness ? Values{places, padded(kept.scores), count} : Values{places, count};
}

Value hot_positions(const Call& c) {
  const int axis = normalize_axis(c.options<schema::OneHotOptions>().axis(), c[0].rank() + 1);
  return select(one_hot(c[0], dim_of(c[1]), axis), reshape(c[2], {}), reshape(c[3], {}));
}

Value reverse_steps(const Call& c) {
  const auto& options = c.options<schema::ReverseSequenceOptions>();
  return reverse_sequences(c[0], c[1], options.batch_axis(), options.step_axis());
}

Value find_buckets(const Call& c) {
  return bucketize(c[0], list_of<double>(c.options<schema::BucketizeOptions>().boundaries()));
}

}  // namespace

Ops indexing_ops() {
  using enum Handling;
  return {
      {"BUCKETIZE", find_buckets},
      {"DYNAMIC_UPDATE_SLICE", update_slice, Quantized},
      {"EMBEDDING_LOOKUP", look_up_rows, Quantized},
      {"GATHER", gather_operand, Moves},
      {"GATHER_ND", [](const Call& c) { return gather_nd(c[0], c[1]); }, Moves},
      {"ONE_HOT", hot_positions, Quantized},
      {"REVERSE_SEQUENCE", reverse_steps, Quantized},
      {"SCATTER_ND", scatter_into_zeros, Quantized},
      {"NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", suppress_boxes},
      {"SEGMENT_SUM", sum_sorted_segments},
      {"SLICE", [](const Call& c) { return slice_by_sizes(c[0], c[1], c[2]); }, Moves},
      {"SPARSE_TO_DENSE", [](const Call& c) { return sparse_to_dense(c[0], c[1], c[2], reshape(c[3], {})); },
       Quantized},
      {"STRIDED_SLICE", slice_with_strides, Moves},
      unsorted_segments("UNSORTED_SEGMENT_MAX", ScalarOp::Max),
      unsorted_segments("UNSORTED_SEGMENT_MIN", ScalarOp::Min),
      unsorted_segments("UNSORTED_SEGMENT_PROD", ScalarOp::Mul),
      unsorted_segments("UNSORTED_SEGMENT_SUM", ScalarOp::Add),
      {"UNIQUE", distinct_elements},
      {"WHERE", [](const Call& c) { return stack(nonzero_coordinates(c[0]), 1); }},
  };
}

}  // namespace ingot::tflite
