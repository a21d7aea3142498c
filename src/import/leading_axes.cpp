#include "import/leading_axes.h"

namespace ingot {
namespace {

using AxisPairs = std::set<std::pair<std::string, std::string>>;

void add_pairs(const Dim& a, const Dim& b, AxisPairs& pairs) {
  if (a.is_constant() || b.is_constant()) return;
  for (const Dim& first : a.variables()) {
    for (const Dim& second : b.variables()) pairs.emplace(first.text(), second.text());
  }
}

// Exporters also index by a row's own number, which says that the rows do correspond.
bool is_data(Value index) {
  constexpr size_t kMostNodes = 64;
  const std::vector<Dim> own_axes = product(index.shape()).variables();
  bool reads_input = false;
  Values behind{index};
  for (size_t i = 0; i < behind.size() && i < kMostNodes; ++i) {
    const Value value = behind[i];
    const auto is_counted = [&](const Dim& axis) { return value.dim(0).mentions(axis.text()); };
    if (value.as<Iota>() && std::ranges::any_of(own_axes, is_counted)) return false;
    reads_input |= value.as<Parameter>() || !value.node->regions.empty();
    for (const Value operand : value.node->operands) {
      if (std::ranges::count(behind, operand) == 0) behind.push_back(operand);
    }
  }
  return reads_input || behind.size() > kMostNodes;
}

// The axes that the graph sets against each other, instead of side by side.
AxisPairs opposed_axes(const Graph& graph) {
  AxisPairs pairs;
  for_each_node(graph.body, [&](const Node& node) {
    const Shape& shape = node.types[0].shape;
    for (size_t i = 0; i < shape.size(); ++i) {
      for (size_t j = 0; j < i; ++j) add_pairs(shape[j], shape[i], pairs);
    }
    if (const auto* concat = node.as<Concat>()) {
      Dim before;
      for (const Value piece : node.operands) {
        add_pairs(before, piece.dim(concat->axis), pairs);
        before += piece.dim(concat->axis);
      }
    }
    const auto* scatter = node.as<Scatter>();
    const Gather* layout = scatter ? &scatter->layout : node.as<Gather>();
    if (!layout) return;
    for (int axis = layout->axis; const Value index : part(node.operands, scatter ? 2 : 1)) {
      const Dim& extent = node.operands[0].dim(axis++);
      if (!extent.is_constant() && is_data(index))
        add_pairs(extent, product(index.shape(), layout->batch_rank), pairs);
    }
  });
  return pairs;
}

}  // namespace

bool sets_batch_against_itself(const Graph& graph) {
  return opposed_axes(graph).contains({std::string(kBatchAxis), std::string(kBatchAxis)});
}

LeadingAxes axes_apart_from_batch(const Graph& graph, const InputAxes& axes) {
  LeadingAxes leading;
  std::set<std::string> candidates;
  std::set<std::string> apart;
  for (const Value input : graph.inputs()) {
    if (std::ranges::count(axes.unnamed_leading(), input_name(input)) == 0) continue;
    candidates.insert(leading[input_name(input)] = input.dim(0).text());
    // The model has fixed it, which must not fix the others.
    if (input.dim(0).is_constant()) apart.insert(input.dim(0).text());
  }
  if (candidates.size() < 2) return {};
  AxisPairs pairs = opposed_axes(graph);
  for (const auto& [a, b] : axes.unresolved()) add_pairs(a, b, pairs);
  for (const auto& [a, b] : pairs) {
    if (a != b && candidates.contains(a) && candidates.contains(b)) apart.insert({a, b});
  }
  // One of them is still the batch: for choice, the one that the outputs have.
  for (const Value port : joined(graph.outputs(), graph.inputs())) {
    if (axes.is_named(std::string(kBatchAxis))) break;
    if (port.rank() == 0 || port.dim(0).is_constant()) continue;
    if (!axes.is_named(port.dim(0).text()) && apart.erase(port.dim(0).text()) > 0) break;
  }
  // Inputs that share an axis are named after the first of them.
  LeadingAxes names;
  std::map<std::string, std::string> by_axis;
  for (const std::string& input : axes.unnamed_leading()) {
    if (leading.contains(input) && apart.contains(leading[input]))
      names[input] = by_axis.emplace(leading[input], invented_axis_name(input, 0)).first->second;
  }
  return names;
}

}  // namespace ingot
