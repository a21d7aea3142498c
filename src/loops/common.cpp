#include "loops/common.h"

#include "loops/fusion.h"
#include "loops/rows.h"

namespace ingot::loops {

Values common_to_rows(const Graph& graph, const Values& results, const Dim& batch) {
  const auto has_rows = [&](const Type& type) { return row_axis(type.shape, batch).has_value(); };
  std::unordered_set<const Node*> by_row;
  for (const Node* node : graph.body.nodes) {
    const auto needs_rows = [&](Value input) {
      return by_row.contains(input.node) || has_rows(input.type());
    };
    if (std::ranges::any_of(node->types, has_rows) || std::ranges::any_of(values_read_by(*node), needs_rows))
      by_row.insert(node);
  }

  const Fusion fusion = fuse(graph, results);
  std::unordered_set<Value, ValueHash> read(results.begin(), results.end());  // In a chunk.
  Values common;
  for (size_t i = graph.body.nodes.size(); i-- > 0;) {
    const Node* node = graph.body.nodes[i];
    Values own;
    for (int result = 0; result < std::ssize(node->types); ++result) {
      if (read.contains({node, result})) own.push_back({node, result});
    }
    if (fusion.stored.contains(node) && !by_row.contains(node) && !has_checks(*node)) {
      common.insert(common.end(), own.begin(), own.end());
    } else if (!own.empty() || has_checks(*node)) {
      for (const Value input : values_read_by(*node)) read.insert(input);
    }
  }
  return common;
}

}  // namespace ingot::loops
