#include "import/typical_sizes.h"

#include <unordered_set>

namespace ingot {
namespace {

// Nobody pools an image or a sound down to much less than this before the last step.
constexpr int64_t kSmallestTypicalMap = 8;
constexpr int64_t kLongestTypicalAxis = 1 << 16;

bool is_batch(const Dim& axis, const Graph& graph) {
  const auto leads = [&](Value input) { return input.rank() > 0 && input.dim(0) == axis; };
  const auto has_other_lead = [&](Value input) {
    return input.rank() > 0 && !input.dim(0).is_constant() && !leads(input);
  };
  return std::ranges::any_of(graph.inputs(), leads) && std::ranges::none_of(graph.inputs(), has_other_lead);
}

int64_t long_enough_for(const Dim& size, const Dim& axis, int64_t length) {
  const auto is_enough = [&](int64_t tried) {
    return estimate(size.substitute({{axis.text(), tried}})) >= kSmallestTypicalMap;
  };
  if (is_enough(length) || !is_enough(kLongestTypicalAxis)) return length;
  while (!is_enough(length)) length *= 2;
  return length;
}

}  // namespace

AxisSizes typical_sizes(const Graph& graph) {
  std::unordered_set<Dim> sizes;
  for_each_node(graph.body, [&](const Node& node) {
    for (const Type& type : node.types) sizes.insert(type.shape.begin(), type.shape.end());
  });
  AxisSizes typical;
  for (const Dim& axis : graph.axes()) {
    const int64_t usual = is_batch(axis, graph) ? kTypicalBatch : kTypicalSize;
    int64_t length = usual;
    for (const Dim& size : sizes) {
      if (size.variables() == std::vector{axis})
        length = std::max(length, long_enough_for(size, axis, usual));
    }
    typical[axis.text()] = std::clamp(length, axis.least(), axis.most());
  }
  return typical;
}

}  // namespace ingot
