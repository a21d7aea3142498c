#include "import/onnx/schedule.h"

#include <unordered_map>

namespace ingot::onnx {
namespace {

// The node's inputs, and what its subgraphs take from around them.
Names names_read_by(const proto::Node& node) {
  Names names(node.input().begin(), node.input().end());
  for (const proto::Attribute& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const proto::Graph& graph = attribute.g();
    std::unordered_set<std::string> local;
    for (const auto& input : graph.input()) local.insert(input.name());
    for (const auto& initializer : graph.initializer()) local.insert(initializer.name());
    for (const auto& inner : graph.node()) local.insert(inner.output().begin(), inner.output().end());
    const auto add_free = [&](const Names& read) {
      std::ranges::copy_if(read, std::back_inserter(names),
                           [&](const auto& name) { return !local.contains(name); });
    };
    for (const auto& inner : graph.node()) add_free(names_read_by(inner));
    add_free(names_of(graph.output()));
  }
  return names;
}

}  // namespace

Names names_of(const google::protobuf::RepeatedPtrField<proto::ValueInfo>& values) {
  Names names;
  for (const proto::ValueInfo& value : values) names.push_back(value.name());
  return names;
}

Schedule schedule(const Nodes& nodes, const Names& outputs, const Names& given) {
  std::unordered_map<std::string_view, const proto::Node*> producers;
  for (const proto::Node& node : nodes) {
    for (const std::string& name : node.output()) producers[name] = &node;
  }
  producers.erase("");
  for (const std::string& name : given) producers.erase(name);

  struct Visit {
    const proto::Node* node;
    Names reads;
    size_t next = 0;
  };
  Schedule result;
  std::unordered_set<const proto::Node*> seen;
  std::vector<Visit> path{{nullptr, outputs}};
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.next == visit.reads.size()) {
      if (visit.node) result.nodes.push_back(visit.node);
      path.pop_back();
      continue;
    }
    const std::string& name = visit.reads[visit.next++];
    if (!name.empty()) result.used.insert(name);
    const auto producer = producers.find(name);
    if (producer != producers.end() && seen.insert(producer->second).second)
      path.push_back({producer->second, names_read_by(*producer->second)});
  }
  return result;
}

}  // namespace ingot::onnx
