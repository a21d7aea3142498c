#include "passes/growth.h"

#include "ir/encoding.h"
#include "passes/costs.h"

namespace ingot {

bool is_large_and_narrow(Value weights) {
  const auto* constant = weights.as<Constant>();
  return constant && typical_bytes(weights) > kSmallTableBytes &&
         likely_bits(constant->value) < bits_of(weights.dtype());
}

double room_to_grow(const Graph& graph) {
  constexpr double kShareOfLargeModel = 0.1;
  double wide = 0;
  double narrow = 0;
  for_each_node(graph.body, [&](const Node& node) {
    const auto* constant = node.as<Constant>();
    if (!constant) return;
    const auto bytes = static_cast<double>(constant->value.bytes());
    wide += bytes;
    narrow += bytes * likely_bits(constant->value) / bits_of(constant->value.dtype());
  });
  return std::max(kMostWidenedBytes - wide, narrow * kShareOfLargeModel);
}

}  // namespace ingot
