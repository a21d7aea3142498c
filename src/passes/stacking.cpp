#include "passes/stacking.h"

#include "ir/builder.h"
#include "ir/ops.h"

namespace ingot {
namespace {

Value with_stack_axis(const Stackable& x, const Dim& count) {
  return x.stacked ? x.value : broadcast_to(x.value, joined(Shape{count}, x.value.shape()));
}

Axes one_further(Axes axes) {
  for (int& axis : axes) ++axis;
  return axes;
}

Value stacked_view(View moved, Value x) {
  for (View::Axis& axis : moved.axes) axis.source += axis.source == View::kRepeat ? 0 : 1;
  moved.axes.insert(moved.axes.begin(), {x.dim(0), 0});
  moved.starts.insert(moved.starts.begin(), 0);
  return view(x, moved);
}

Value stacked_contraction(const Contract& op, const std::vector<Stackable>& operands) {
  const auto labels = [&](int side) {
    return joined(Axes(operands[side].stacked ? 1 : 0, 0), one_further(op.labels[side]));
  };
  return contract(operands[0].value, labels(0), operands[1].value, labels(1), axis_range(0, op.rank + 1));
}

}  // namespace

bool can_stack(const Node& node) {
  const auto has_room = [](Value value) { return value.rank() + 1 < limits::kRank; };
  return (node.as<Elementwise>() || node.as<Reshape>() || node.as<View>() || node.as<Concat>() ||
          node.as<Reduce>() || node.as<Contract>() || node.as<Gather>()) &&
         has_room({&node}) && std::ranges::all_of(node.operands, has_room);
}

Value apply_stacked(const Node& node, const std::vector<Stackable>& operands, const Dim& count) {
  if (const auto* op = node.as<Contract>()) return stacked_contraction(*op, operands);
  Values all;
  for (const Stackable& operand : operands) all.push_back(with_stack_axis(operand, count));
  if (const auto* op = node.as<Reshape>()) return reshape(all[0], joined(Shape{count}, op->shape));
  if (const auto* op = node.as<View>()) return stacked_view(*op, all[0]);
  if (const auto* op = node.as<Concat>()) return concat(all, op->axis + 1);
  if (const auto* op = node.as<Reduce>()) return reduce(op->op, all[0], one_further(op->axes));
  if (const auto* op = node.as<Gather>()) {
    if (!operands[0].stacked && op->batch_rank == 0)
      return move_axis(gather(operands[0].value, part(all, 1), op->axis), op->axis, 0);
    return gather(all[0], part(all, 1), op->axis + 1, op->batch_rank + 1);
  }
  return Builder::current().add(node.primitive, all);
}

}  // namespace ingot
