#include "ops/masks.h"

#include <unordered_set>

#include "ir/measuring.h"
#include "ops/maths.h"

namespace ingot {
namespace {

bool depends_on_sizes(Value x) {
  std::unordered_set<const Node*> seen;
  for (Values pending{x}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.as<Sizes>() || !is_static(value.shape())) return true;
    if (seen.insert(value.node).second) pending = joined(std::move(pending), value.node->operands);
  }
  return false;
}

}  // namespace

// Each goes to the place that the number of those before it gives, and the scatter drops the others.
Value compacted_positions(Value x, const Dim& count) {
  const Value kept = cast(flatten(x), DType::Bool);
  const Value places = select(kept, scan(ScalarOp::Add, cast(kept, DType::I64), 0) - 1, -1);
  return scatter(zeros({DType::I64, {count}}), iota(DType::I64, kept.dim(0)), {places}, std::nullopt);
}

Value nonzero_positions(Value x) {
  if (is_found_in_data(x, true)) {
    const Dim size = product(x.shape());
    // A check of the count would keep it alive.
    require_at_most(size, limits::kAxisSize, "a mask has more than 2^31 - 1 elements");
    const Value count = sum(cast(cast(flatten(x), DType::Bool), DType::I64), {0});
    return compacted_positions(x, counted(count, min(size, limits::kAxisSize)));
  }
  require(product(x.shape()).least() <= limits::kMaskElements,
          "a mask of shape {} is over the limit of 2^24 elements", x.shape());
  const std::optional<Dim> count = depends_on_sizes(x) ? count_nonzero(x) : std::nullopt;
  if (count) return compacted_positions(x, *count);
  const Tensor known = constant_of(x);
  Extents positions;
  for (int64_t i = 0, size = known.size(); i < size; ++i) {
    if (known.real(i) != 0) positions.push_back(i);
  }
  return integer_vector(DType::I64, positions);
}

Values nonzero_coordinates(Value x) {
  require(x.rank() > 0, "a scalar has no positions");
  const Value positions = nonzero_positions(x);
  if (x.rank() == 1) return {positions};
  Values coordinates;
  for (int axis = 0; axis < x.rank(); ++axis)
    coordinates.push_back(positions / size_as(product(x.shape(), axis + 1), DType::I64) %
                          size_as(x.dim(axis), DType::I64));
  return coordinates;
}

}  // namespace ingot
