#include "compat/stored_graph.h"

#include "compat/text.h"

namespace ingot::compat {

int graph_tagged(const std::vector<tensorflow::StoredGraph>& graphs, const std::string& tag_set) {
  Words choices;
  for (const tensorflow::StoredGraph& graph : graphs) {
    if (std::ranges::is_permutation(graph.tags, split_at(tag_set, ",")))
      return static_cast<int>(choices.size());
    choices.push_back(fmt::format("'{}'", fmt::join(graph.tags, ",")));
  }
  fail("the model has no graph tagged '{}'; it has {}", tag_set, fmt::join(choices, ", "));
}

const tensorflow::StoredSignature& signature_in(const tensorflow::StoredGraph& graph,
                                                const std::string& key) {
  Words keys;
  for (const auto& [own, signature] : graph.signatures) {
    if (own == key) return signature;
    if (!own.starts_with("__")) keys.push_back(own);
  }
  fail("the model has no signature '{}'; it has {}", key, fmt::join(keys, ", "));
}

}  // namespace ingot::compat
