#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "support/error.h"

namespace ingot {

const Dim& Value::dim(int axis) const {
  require(axis >= -rank() && axis < rank(), "the shape {} has too few axes for axis {}", shape(), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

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

Values values_read_by(const Node& node) {
  Values read;
  for_each_node({.nodes = {&node}}, [&](const Node& each) {
    read = joined(std::move(read), each.operands);
    for (const Region& region : each.regions) read = joined(std::move(read), region.results);
  });
  return read;
}

bool has_checks(const Node& node) {
  return node.as<Check>() || (node.as<Measure>() && node.as<Measure>()->is_guard()) ||
         std::ranges::any_of(node.regions, [](const Region& region) { return has_checks(region); });
}

bool has_checks(const Region& region) {
  return std::ranges::any_of(region.nodes, [](const Node* node) { return has_checks(*node); });
}

bool has_measures(const Region& region) {
  bool found = false;
  for_each_node(region, [&](const Node& node) { found |= node.as<Measure>() != nullptr; });
  return found;
}

std::vector<Dim> measured_axes_of(const Node& node) {
  std::vector<Dim> axes;
  const auto note = [&](const Shape& sizes) {
    if (is_measured(sizes)) axes = variables_in(joined(axes, sizes));
  };
  for (const Type& type : node.types) note(type.shape);
  if (const auto* sizes = node.as<Sizes>()) note(sizes->elements);
  if (const auto* view = node.as<View>()) note(view->starts);
  std::erase_if(axes, [](const Dim& axis) { return !is_measured(axis); });
  return axes;
}

std::string failure_text(const std::string& origin, const std::string& cause) {
  return origin.empty() ? cause : fmt::format("node '{}': {}", origin, cause);
}

std::vector<bool> inputs_in_use(const Graph& graph) {
  std::unordered_set<Value, ValueHash> read(graph.body.results.begin(), graph.body.results.end());
  for (const Node* node : graph.body.nodes) {
    for (const Value value : values_read_by(*node)) read.insert(value);
  }
  std::vector<bool> used;
  for (const Value input : graph.inputs()) used.push_back(read.contains(input));
  return used;
}

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

const std::string& input_name(Value input) { return input.as<Parameter>()->input_name; }

}  // namespace ingot
