#include "ops/indexing.h"

#include "ir/fold.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "support/error.h"

namespace ingot {
namespace {

// An integer scalar as a polynomial whose unknowns stand for the values that cannot be taken apart.
Dim as_polynomial(Value x, int depth) {
  if (const auto known = known_sizes(x)) return known->at(0);
  const auto operand = [&](int i) { return as_polynomial(x.operand(i), depth - 1); };
  if (depth > 0) {
    if (x.is(ScalarOp::Add)) return operand(0) + operand(1);
    if (x.is(ScalarOp::Sub)) return operand(0) - operand(1);
    if (x.is(ScalarOp::Mul)) return operand(0) * operand(1);
  }
  return Dim::index(fmt::format("%{}.{}", x.node->id, x.index), limits::kAxisSize);
}

}  // namespace

std::optional<Dim> fixed_distance(Value from, Value to) {
  constexpr int kDepth = 4;
  const Dim distance = as_polynomial(to, kDepth) - as_polynomial(from, kDepth);
  const auto is_unknown = [](const Dim& variable) { return variable.as_atom()->kind == Atom::Kind::Index; };
  return std::ranges::any_of(distance.variables(), is_unknown) ? std::nullopt : std::optional(distance);
}

Dim distance_between(Value from, Value to) {
  const std::optional<Dim> distance = fixed_distance(from, to);
  return distance ? *distance : dim_of(to) - dim_of(from);
}

Value as_index(Value index) {
  require(is_integer(index.dtype()), "indices must be integers, not {}", index.dtype());
  return cast(index, size_of(index.dtype()) < 4 || index.dtype() == DType::I32 ? DType::I32 : DType::I64);
}

Value wrap_negative(Value index, const Dim& extent) {
  index = as_index(index);
  return select(index < 0, index + size_scalar(extent, index.dtype()), index);
}

Value valid_index(Value index, const Dim& extent) {
  return checked_index(wrap_negative(index, extent), extent);
}

Value dynamic_slice(Value x, int axis, Value start, const Dim& count) {
  const Dim& size = x.dim(normalize_axis(axis, x.rank()));
  const std::string outside =
      fmt::format("a slice of {} lies outside axis {} of the shape {}", count, axis, x.shape());
  require_at_most(0, count, outside);
  if (const auto known = known_sizes(start)) {
    require_at_most(0, known->at(0), outside);
    require_at_most(known->at(0) + count, size, outside);
    return slice(x, axis, known->at(0), count);
  }
  require_at_most(count, size, outside);
  // Only 0 can be right, and reading by position would tie the rows of a batch together.
  if (count == size) return checked_index(start, 1), x;
  const Value first = checked_index(start, size - count + 1);
  return gather(x, {first + iota(first.dtype(), count)}, axis);
}

Values index_components(Value indices, const Shape& data, int first_axis, bool allow_negative) {
  require(indices.rank() > first_axis && first_axis >= 0 &&
              indices.dim(-1).value() <= std::ssize(data) - first_axis,
          "indices of shape {} do not fit data of shape {}", indices.shape(), data);
  Values components;
  for (int i = 0; i < indices.dim(-1).value(); ++i) {
    const Dim& extent = data[first_axis + i];
    const Value component = take(indices, -1, i);
    components.push_back(allow_negative ? valid_index(component, extent) : checked_index(component, extent));
  }
  return components;
}

Value gather_nd(Value data, Value indices, int batch_rank, bool allow_negative) {
  const Values components = index_components(indices, data.shape(), batch_rank, allow_negative);
  if (!components.empty()) return gather(data, components, batch_rank, batch_rank);
  for (int axis = batch_rank; axis < indices.rank() - 1; ++axis)
    data = insert_repeats(data, axis, indices.dim(axis));
  return data;
}

Value scatter_nd(Value data, Value indices, Value updates, std::optional<ScalarOp> combine,
                 bool allow_negative) {
  const Values components = index_components(indices, data.shape(), 0, allow_negative);
  if (!components.empty()) return scatter(data, updates, components, combine);
  const Value origin = zeros({DType::I32, part(indices.shape(), 0, indices.rank() - 1)});
  return squeeze(scatter(expand_dims(data, 0), updates, {origin}, combine), 0);
}

Value gather_along(Value data, Value indices, int axis) {
  require(data.rank() == indices.rank(), "indices of shape {} do not fit data of shape {}", indices.shape(),
          data.shape());
  const int last = data.rank() - 1;
  return move_axis(gather(move_axis(data, axis, last), {move_axis(indices, axis, last)}, last, last), last,
                   axis);
}

Value one_hot(Value indices, const Dim& depth, int axis) {
  require_at_most(0, depth, "the depth is negative");
  const Value spread = insert_repeats(as_index(indices), axis, depth);
  return equal(spread, positions_along(spread.shape(), axis, spread.dtype()));
}

Value cumulative(ScalarOp op, Value x, int axis, bool exclusive, bool reversed) {
  if (reversed) return reverse(cumulative(op, reverse(x, axis), axis, exclusive, false), axis);
  const Value totals = scan(op, x, axis);
  return exclusive ? pad(totals, axis, 1, -1, constant(identity_of(op, x.dtype()))) : totals;
}

Value reverse_sequences(Value x, Value lengths, int batch_axis, int step_axis) {
  batch_axis = normalize_axis(batch_axis, x.rank());
  step_axis = normalize_axis(step_axis, x.rank());
  require(batch_axis != step_axis, "sequences and their steps cannot share axis {}", step_axis);
  const Dim& steps = x.dim(step_axis);
  const Value length = along_axis(checked_index(lengths, steps + 1), 0, 2);
  const Value step = iota(length.dtype(), steps);
  const int moved = step_axis < batch_axis ? step_axis + 1 : step_axis;
  const Value reversed =
      gather(move_axis(x, batch_axis, 0), {select(step < length, length - 1 - step, step)}, moved, 1);
  return move_axis(reversed, 0, batch_axis);
}

}  // namespace ingot
