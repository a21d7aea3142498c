#include "import/tensorflow/session.h"
#include "import/faults.h"
#include "support/shell.h"

namespace ingot::tensorflow {
namespace {

std::vector<int> faults_in(const Data& data) {
  std::set<int> faults;
  for (const Datum& datum : data) {
    if (const auto* poison = std::get_if<Poison>(&datum)) faults.insert(poison->fault);
  }
  return {faults.begin(), faults.end()};
}

}  // namespace

Poison Session::add_fault(Fault fault, const Data& data) {
  fault.causes = faults_in(data);
  for (const int cause : fault.causes) fault.from_text |= faults_[cause].from_text;
  faults_.push_back(std::move(fault));
  return {static_cast<int>(faults_.size()) - 1};
}

std::optional<Poison> Session::poison_in(const Data& data) {
  const std::vector<int> faults = faults_in(data);
  if (faults.empty()) return std::nullopt;
  return faults.size() == 1 ? Poison{faults[0]} : add_fault({}, data);
}

bool Session::is_from_text(const Datum& datum) const {
  return holds<Poison>(datum) && faults_[std::get<Poison>(datum).fault].from_text;
}

Diagnosis Session::diagnose(const Data& results) const {
  const std::vector<int> roots = faults_in(results);
  std::set<std::string> cuts;
  for (const Fault* fault : faults_behind(faults_, roots, [](const Fault& own) { return own.cut.empty(); })) {
    if (!fault->cut.empty()) cuts.insert("--feed " + quoted_for_shell(fault->cut));
  }
  Diagnosis diagnosis;
  std::set<std::string> listed;
  for (const Fault* fault : faults_behind(faults_, roots, [](const Fault&) { return true; })) {
    if (fault->loop) diagnosis.loops.insert(fault->loop);
    if (!fault->obstacle || !listed.insert(fault->obstacle->text()).second) continue;
    Obstacle& obstacle = diagnosis.obstacles.emplace_back(*fault->obstacle);
    if (!fault->from_text || !fault->causes.empty()) continue;
    obstacle.message +=
        cuts.empty() ? "; use --feed to start at the numeric tensors made from it"
                     : fmt::format("; to start at the numbers made from it, give {}", fmt::join(cuts, " "));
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
  if (const auto* poison = std::get_if<Poison>(&contents)) throw PoisonedRead(*poison);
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
