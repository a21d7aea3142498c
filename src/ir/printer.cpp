#include "ir/printer.h"

namespace ingot {
namespace {

std::string names_of(const Values& values) {
  std::vector<std::string> names;
  for (const Value value : values) {
    names.push_back(value.node->types.size() == 1 ? fmt::format("%{}", value.node->id)
                                                  : fmt::format("%{}.{}", value.node->id, value.index));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

void print(const Region& region, const std::string& indent, std::string& text) {
  text += fmt::format("({}) {{\n", names_of(region.parameters));
  for (const Node* node : region.nodes) {
    std::vector<std::string> types;
    types.reserve(node->types.size());
    for (const Type& type : node->types) types.push_back(type.text());
    text += fmt::format("{}  %{}: {} = {}({})", indent, node->id, fmt::join(types, ", "),
                        describe(node->primitive), names_of(node->operands));
    for (const Region& inner : node->regions) print(inner, indent + "  ", text += ' ');
    text += node->origin.empty() ? "\n" : fmt::format("  # {}\n", node->origin);
  }
  text += fmt::format("{}  return {}\n{}}}", indent, names_of(region.results), indent);
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text = fmt::format("outputs: {}\n", fmt::join(graph.output_names, ", "));
  for (const Variable& variable : graph.variables) text += fmt::format("variable: {}\n", variable.name);
  for (const Condition& condition : graph.conditions)
    text += fmt::format("condition: {} >= 0\n", condition.slack);
  print(graph.body, "", text += "graph");
  return text + '\n';
}

}  // namespace ingot
