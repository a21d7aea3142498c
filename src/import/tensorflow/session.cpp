#include "import/tensorflow/session.h"

namespace ingot::tensorflow {

Diagnosis Session::diagnose(const Data& results) const {
  Diagnosis diagnosis{faults.obstacles(results)};
  for (const int fault : faults.behind(results)) {
    if (const auto loop = loop_by_fault.find(fault); loop != loop_by_fault.end())
      diagnosis.loops.insert(loop->second);
  }
  return diagnosis;
}

Resource Session::named_resource(const std::string& name) {
  const auto [entry, added] = slot_by_name_.emplace(name, store.size());
  if (added) slot_names_[temporary_resource(Unset{}).slot] = name;
  return {entry->second};
}

Resource Session::temporary_resource(const Datum& contents) {
  slot_names_.emplace_back();
  store.push_back(contents);
  return {static_cast<int>(store.size()) - 1};
}

Datum Session::read(Resource resource) const {
  const Datum& contents = store[resource.slot];
  if (const auto* poison = std::get_if<Poison>(&contents)) throw Poison(*poison);
  require(!holds<Unset>(contents),
          "'{}' has no value: freeze the graph, or export a SavedModel that restores it",
          slot_names_[resource.slot]);
  return loaded(contents);
}

void Session::write(Resource resource, const Datum& contents) {
  store[resource.slot] = contents;
  if (!slot_names_[resource.slot].empty()) written.insert(slot_names_[resource.slot]);
}

Datum Session::resolved(const Datum& datum) const {
  const auto* resource = std::get_if<Resource>(&datum);
  return resource && resource->is_reference ? read(*resource) : loaded(datum);
}

void Session::restore(const Data& earlier) {
  store = earlier;
  store.resize(slot_names_.size());
}

void Session::visit(const SourceNode& node) {
  if (++visits_ > limits::kNodes)
    throw FatalError(
        fmt::format("with its functions inlined, the model has more than {} nodes", limits::kNodes));
  visited_.insert(&node);
}

std::map<std::string, int> Session::count_ops() const {
  std::map<std::string, int> counts;
  for (const SourceNode* node : visited_) ++counts[node->op];
  return counts;
}

void Session::finish_loading() {
  written.clear();
  lost_writes.clear();
  visited_.clear();
}

}  // namespace ingot::tensorflow
