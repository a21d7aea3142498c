// Ragged tensors, which are values and a list of row partitions, the outermost first.
#include "import/tensorflow/op_table.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ops/array_ops.h"
#include "ops/indexing.h"
#include "ops/maths.h"

namespace ingot::tensorflow {
namespace {

// What the default limits allow a row, on average.
constexpr int64_t kEntriesOfARow = 256;

std::vector<Ragged> levels_of_splits(const Values& splits, Dim entries) {
  require(!splits.empty(), "a ragged tensor has no row splits");
  std::vector<Ragged> levels(splits.size());
  for (size_t i = splits.size(); i-- > 0; entries = levels[i].counts.dim(0))
    levels[i] = Ragged::of_splits(splits[i], entries);
  return levels;
}

// Where each value lies in the dense tensor.
Values coordinates_in(const std::vector<Ragged>& levels) {
  Values coordinates{iota(DType::I64, levels[0].counts.dim(0))};
  for (const Ragged& level : levels) {
    for (Value& coordinate : coordinates)
      coordinate = &level == levels.data() ? level.rows() : gather(coordinate, {level.rows()}, 0);
    coordinates.push_back(level.places());
  }
  return coordinates;
}

std::vector<Ragged> partitions_of(const Call& c, const Dim& entries) {
  const std::vector<std::string> kinds = c.texts("row_partition_types");
  const Values tensors = c.tensors(3);
  require(kinds.size() == tensors.size() && !kinds.empty(), "the row partitions do not fit their types");
  if (std::ranges::count(kinds, "ROW_SPLITS") == std::ssize(kinds)) return levels_of_splits(tensors, entries);
  require(kinds.size() > 1 && kinds[0] == "FIRST_DIM_SIZE" &&
              std::ranges::count(kinds, "VALUE_ROWIDS") + 1 == std::ssize(kinds),
          "the row partitions {} are not supported", fmt::join(kinds, ", "));
  std::vector<Ragged> levels;
  Dim rows = dense_size_from(tensors[0], tensors[1].dim(0));
  for (const Value ids : part(tensors, 1))
    rows = levels.emplace_back(Ragged::of_sorted_rows(ids, rows)).total;
  return levels;
}

Value to_dense(const Call& c) {
  const std::vector<Ragged> levels = partitions_of(c, c[1].dim(0));
  const Value values = with_size(c[1], 0, levels.back().total, "the row partitions do not fit the values");
  const int ragged_axes = static_cast<int>(levels.size()) + 1;
  Shape shape = joined(Shape(ragged_axes), part(values.shape(), 1));
  require(c[0].rank() == 0 || c[0].shape() == Shape{std::ssize(shape)},
          "the shape asked for does not have {} axes", shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Value asked =
        c[0].rank() == 0 ? integer_scalar(DType::I64, -1) : cast(element_of(c[0], axis), DType::I64);
    const std::optional<Shape> known = derived_sizes(asked);
    const bool is_open = known == Shape{-1};
    if (axis >= ragged_axes) {
      if (!is_open)
        require_same(dim_of(asked), shape[axis], "a dense axis of a ragged tensor cannot be padded or cut");
      continue;
    }
    const Value own =
        axis == 0 ? size_scalar(levels[0].counts.dim(0), DType::I64) : levels[axis - 1].longest();
    shape[axis] = size_in_data(is_open                              ? own
                               : known && known->at(0).least() >= 0 ? asked
                                                                    : select(asked < 0, own, asked));
  }
  return scatter(broadcast_to(c[2], shape), values, coordinates_in(levels), std::nullopt);
}

Values to_sparse(const Call& c) {
  const Value values = c[c.size() - 1];
  require(values.rank() == 1, "a ragged tensor with dense inner axes cannot be made sparse");
  const std::vector<Ragged> levels = levels_of_splits(c.tensors(0, c.size() - 1), values.dim(0));
  Values shape{size_scalar(levels[0].counts.dim(0), DType::I64)};
  for (const Ragged& level : levels) shape.push_back(level.longest());
  return {stack(coordinates_in(levels), 1), values, stack(shape, 0)};
}

Values ragged_range(const Call& c) {
  const Shape shape =
      broadcast_shapes(broadcast_shapes(c[0].shape(), c[1].shape()), broadcast_shapes(c[2].shape(), {1}));
  const Value start = broadcast_to(c[0], shape);
  const Value step = broadcast_to(c[2], shape);
  check_that(~equal(step, 0), "a range's step is zero");
  const auto wide = [](Value x) { return is_float(x.dtype()) ? x : cast(x, DType::I64); };
  const Value distance = maximum((wide(c[1]) - wide(start)) * sign(wide(step)), 0);
  const Value counts =
      is_float(step.dtype()) ? ceil(distance / abs(step)) : steps_in(distance, abs(wide(step)));
  const Ragged rows =
      Ragged::of_counts(maximum(saturating_cast(counts, DType::I64), 0), shape[0] * kEntriesOfARow);
  return {
      cast(rows.splits(), c.dtype("Tsplits", DType::I64)),
      gather(start, {rows.rows()}, 0) + cast(rows.places(), step.dtype()) * gather(step, {rows.rows()}, 0)};
}

Values gather_ragged(const Call& c) {
  require(c.size() > 2, "input 2 is missing");
  const Value values = c[c.size() - 2];
  const Value indices = c[c.size() - 1];
  const std::vector<Ragged> levels = levels_of_splits(c.tensors(0, c.size() - 2), values.dim(0));
  Values results;
  for (int axis = 1; axis < indices.rank(); ++axis)
    results.push_back(iota(DType::I64, product(indices.shape(), 0, axis) + 1) *
                      size_scalar(indices.dim(axis), DType::I64));
  Value picked = flatten(checked_index(indices, levels[0].counts.dim(0)));
  for (const Ragged& level : levels) {
    const Ragged own = Ragged::of_counts(gather(level.counts, {picked}, 0),
                                         level.total + product(indices.shape()) * kEntriesOfARow);
    results.push_back(own.splits());
    picked = gather(gather(level.starts(), {picked}, 0), {own.rows()}, 0) + own.places();
  }
  if (indices.rank() == 0) results.erase(results.begin());
  for (Value& splits : results) splits = cast(splits, c[0].dtype());
  return joined(results, Values{gather(values, {picked}, 0)});
}

}  // namespace

Ops ragged_ops() {
  using enum Handling;
  return {
      {"RaggedTensorToTensor: num_row_partition_tensors row_partition_types", to_dense, Moves},
      {"RaggedTensorToSparse: RAGGED_RANK", to_sparse, Moves,
       "sparse_indices sparse_values sparse_dense_shape"},
      {"RaggedRange", ragged_range, Computes, "rt_nested_splits rt_dense_values"},
      {"RaggedGather: PARAMS_RAGGED_RANK OUTPUT_RAGGED_RANK", gather_ragged, Moves,
       "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values"},
  };
}

}  // namespace ingot::tensorflow
