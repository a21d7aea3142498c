#include "ops/indexing.h"

#include "import/onnx/op_table.h"
#include "ir/fold.h"
#include "ops/masks.h"
#include "ops/maths.h"
#include "ops/ordering.h"
#include "ops/unique.h"

namespace ingot::onnx {
namespace {

Value lower_gather(const Call& c) {
  const Value data = c[0], indices = c[1];
  const int axis = c.axis(data.rank(), 0);
  const Dim& size = data.dim(axis);
  const auto known = product(indices.shape()) == 1 ? known_sizes(indices) : std::nullopt;
  if (!known || !known->front().is_constant()) return gather(data, {valid_index(indices, size)}, axis);
  const Dim& position = known->front();
  return reshape(take(data, axis, position.value() < 0 ? position + size : position),
                 joined(part(data.shape(), 0, axis), indices.shape(), part(data.shape(), axis + 1)));
}

// Indices may be shorter than the data on the axes that they do not index.
void check_element_indices(Value data, Value indices, int axis) {
  const std::string message =
      fmt::format("indices of shape {} do not fit data of shape {}", indices.shape(), data.shape());
  require(data.rank() == indices.rank(), "{}", message);
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis) require_at_most(indices.dim(other), data.dim(other), message);
  }
}

Value lower_gather_elements(const Call& c) {
  Value data = c[0];
  const int axis = c.axis(data.rank(), 0);
  check_element_indices(data, c[1], axis);
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis) data = slice(data, other, 0, c[1].dim(other));
  }
  return gather_along(data, valid_index(c[1], data.dim(axis)), axis);
}

Value lower_gather_nd(const Call& c) {
  const int batch_rank = c.axis(std::min(c[0].rank(), c[1].rank()), 0, "batch_dims");
  for (int axis = 0; axis < batch_rank; ++axis)
    require_equal(c[0].dim(axis), c[1].dim(axis), "the data and the indices differ on a batch axis");
  return gather_nd(c[0], c[1], batch_rank, true);
}

// Scatters updates into data, at the places that the node gives.
using Scatterer = std::function<Value(Value data, Value updates, std::optional<ScalarOp> combine)>;

// No sum may overflow, so floats are summed in float64, and integers in halves of 32 bits. These round down.
Value scatter_mean(Value data, Value updates, const Scatterer& scatterer) {
  const DType dtype = data.dtype();
  require(dtype != DType::Bool, "bools have no mean");
  const DType wide = is_float(dtype) ? DType::F64 : is_signed(dtype) ? DType::I64 : DType::U64;
  const auto total = [&](const auto& term) {
    return scatterer(term(cast(data, wide)), term(cast(updates, wide)), ScalarOp::Add);
  };
  const Value count = total([](Value x) { return full(x.type(), 1); });
  if (is_float(dtype)) return cast(total([](Value x) { return x; }) / count, dtype);
  const Value high = total([](Value x) { return x >> 32; });
  const Value low = total([](Value x) { return x & 0xFFFFFFFF; });
  return cast((floor_divide(high, count) << 32) + ((floor_modulo(high, count) << 32) + low) / count, dtype);
}

Value scatter_reduced(const Call& c, const Scatterer& scatterer) {
  const std::string name = c.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name == "none") return scatterer(c[0], c[2], std::nullopt);
  if (name == "mean") return scatter_mean(c[0], c[2], scatterer);
  const bool logical = c[0].dtype() == DType::Bool;
  if (name == "add") return scatterer(c[0], c[2], logical ? ScalarOp::Max : ScalarOp::Add);
  if (name == "mul") return scatterer(c[0], c[2], logical ? ScalarOp::Min : ScalarOp::Mul);
  return scatterer(c[0], c[2], name == "max" ? ScalarOp::Max : ScalarOp::Min);
}

Value lower_scatter_nd(const Call& c) {
  return scatter_reduced(c, [&](Value data, Value updates, std::optional<ScalarOp> combine) {
    return scatter_nd(data, c[1], updates, combine, true);
  });
}

// Leading axes that the indices span are batch axes, which keeps rows independent.
Value lower_scatter_elements(const Call& c) {
  const Value data = c[0], indices = c[1];
  const int axis = c.axis(data.rank(), 0);
  check_element_indices(data, indices, axis);
  int batch_rank = 0;
  while (batch_rank < axis && indices.dim(batch_rank) == data.dim(batch_rank)) ++batch_rank;
  Values positions;
  for (int other = batch_rank; other < data.rank(); ++other) {
    positions.push_back(other == axis ? cast(valid_index(indices, data.dim(axis)), DType::I64)
                                      : positions_along(indices.shape(), other, DType::I64));
  }
  return scatter_reduced(c, [&](Value into, Value updates, std::optional<ScalarOp> combine) {
    return scatter(into, updates, positions, combine, batch_rank, batch_rank);
  });
}

Value lower_tensor_scatter(const Call& c) {
  const Value cache = c[0];
  const int axis = c.axis(cache.rank(), -2);
  require(axis > 0, "the sequence axis cannot be the batch axis");
  const Value starts = c.has(2) ? c[2] : zeros({DType::I64, {cache.dim(0)}});
  require_equal(starts.dim(0), cache.dim(0), "there must be a write index for each row");
  Value places = expand_dims(starts, 1) + iota(DType::I64, c[1].dim(axis));
  if (c.choice("mode", {"linear", "circular"}) == "circular")
    places = floor_modulo(places, size_scalar(cache.dim(axis), DType::I64));
  return scatter(cache, c[1], {checked_index(places, cache.dim(axis))}, std::nullopt, axis, 1);
}

Value lower_one_hot(const Call& c) {
  const Dim depth = dim_of(cast(c[1], DType::I64));
  const Value hot = one_hot(wrap_negative(cast(c[0], DType::I64), depth), depth, c.axis(c[0].rank() + 1, -1));
  return select(hot, take(c[2], 0, 1), take(c[2], 0, 0));
}

Values lower_top_k(const Call& c) {
  c.flag("sorted", true);
  const int axis = c.axis(c[0].rank(), -1);
  const Dim k = c.opset() < 10 ? c.integer("k") : top_count(c[1], c[0].dim(axis));
  const Ranked best = top_k(c[0], k, axis, c.flag("largest", true));
  return {best.values, cast(best.positions, DType::I64)};
}

Value lower_non_zero(const Call& c) { return stack(nonzero_coordinates(c[0]), 0); }

Value lower_compress(const Call& c) {
  const Value x = c.has_attribute("axis") ? c[0] : flatten(c[0]);
  const int axis = c.axis(x.rank(), 0);
  require(c[1].rank() == 1, "the condition has the shape {} where a vector is needed", c[1].shape());
  return gather(x, {checked_index(nonzero_positions(c[1]), x.dim(axis))}, axis);
}

Values lower_unique(const Call& c) {
  const Value x = c.has_attribute("axis") ? c[0] : flatten(c[0]);
  const int axis = c.axis(x.rank(), 0);
  Distinct found = distinct(move_axis(x, axis, 0));
  if (c.flag("sorted", true)) found = sorted(found, move_axis(x, axis, 0));
  return {gather(x, {found.firsts}, axis), found.firsts, cast(found.numbers, DType::I64), found.counts()};
}

Value lower_reverse_sequence(const Call& c) {
  const int batch_axis = c.axis(2, 1, "batch_axis");
  require_equal(c[1].dim(0), c[0].dim(batch_axis), "there must be a length for each sequence");
  return reverse_sequences(c[0], c[1], batch_axis, c.axis(2, 0, "time_axis"));
}

}  // namespace

Ops indexing_ops() {
  using enum Takes;
  return {
      {"Gather", Anything, lower_gather},
      {"GatherElements", Anything, lower_gather_elements},
      {"GatherND", Anything, lower_gather_nd},
      {"Scatter", Numbers, lower_scatter_elements},
      {"ScatterElements", Numbers, lower_scatter_elements},
      {"ScatterND", Numbers, lower_scatter_nd},
      {"TensorScatter", Anything, lower_tensor_scatter},
      {"OneHot", Anything, lower_one_hot},
      {"TopK", Anything, lower_top_k},
      {"NonZero", Anything, lower_non_zero},
      {"Compress", Anything, lower_compress},
      {"Unique", Anything, lower_unique},
      {"ReverseSequence", Anything, lower_reverse_sequence},
  };
}

}  // namespace ingot::onnx
