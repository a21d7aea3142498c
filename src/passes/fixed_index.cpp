#include "passes/fixed_index.h"

#include "ir/fold.h"
#include "ir/ops.h"

namespace ingot {

Value without_fixed_index(const Node& node, const Values& operands) {
  const auto* scatter = node.as<Scatter>();
  const Gather* layout = scatter ? &scatter->layout : node.as<Gather>();
  if (!layout || operands.size() != (scatter ? 3 : 2) || operands.back().rank() != 0) return {};
  const auto position = known_sizes(operands.back());
  const Value data = operands[0];
  const Dim& extent = data.dim(layout->axis);
  if (!position || position->at(0).least() < 0 || !surely_at_most(position->at(0), extent - 1)) return {};
  if (!scatter) return take(data, layout->axis, position->at(0));
  return extent == 1 && !scatter->combine ? reshape(operands[1], data.shape()) : Value{};
}

}  // namespace ingot
