#include "ir/graph.h"

#include <algorithm>

namespace ingot {

std::vector<Dim> Graph::axes() const {
  std::vector<Dim> found;
  for (const Value input : inputs()) {
    for (const Dim& size : input.shape()) {
      if (!size.is_constant() && std::ranges::find(found, size) == found.end()) found.push_back(size);
    }
  }
  return found;
}

void for_each_node(const Region& region, const std::function<void(const Node&)>& visit) {
  for (const Node* node : region.nodes) {
    for (const Region& inner : node->regions) for_each_node(inner, visit);
    visit(*node);
  }
}

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

const std::string& input_name(Value input) { return input.as<Parameter>()->input_name; }

}  // namespace ingot
