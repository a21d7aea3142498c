#include "import/tflite/boundary.h"

#include <set>

namespace ingot::tflite {
namespace {

std::string choose_signature(const File& file, const std::string& wanted) {
  std::vector<std::string> keys;
  std::vector<std::string> useful;
  for (const auto& [key, entry] : file.entry_points()) {
    if (!key.empty()) keys.push_back(key);
    if (!entry.outputs.empty()) useful.push_back(key);
  }
  const std::string listed = keys.empty() ? "none" : fmt::format("'{}'", fmt::join(keys, "', '"));
  if (!wanted.empty()) {
    require(file.entry_points().contains(wanted), "the model has no signature '{}'; it has {}", wanted,
            listed);
    return wanted;
  }
  if (file.entry_points().contains("serving_default")) return "serving_default";
  if (useful.size() == 1) return useful[0];
  require(file.entry_points().size() == 1, "choose a signature with --signature; the model has {}", listed);
  return file.entry_points().begin()->first;
}

// A signature's key, or else a tensor's own name.
Port find_port(const Subgraph& subgraph, const std::string& name, const std::vector<Port>& usual,
               std::string_view role) {
  if (const auto port = std::ranges::find(usual, name, &Port::name); port != usual.end()) return *port;
  Indices found;
  for (int tensor = 0; tensor < std::ssize(subgraph.tensors); ++tensor) {
    if (subgraph.name_of(tensor) == name || fmt::format("#{}", tensor) == name) found.push_back(tensor);
  }
  std::vector<std::string> names;
  names.reserve(usual.size());
  for (const Port& port : usual) names.push_back(port.name);
  require(!found.empty(), "the model has no tensor '{}'; its {} are '{}'", name, role,
          fmt::join(names, "', '"));
  require(found.size() == 1, "several tensors are called '{}'; name one of #{}", name,
          fmt::join(found, ", #"));
  return {name, found[0]};
}

}  // namespace

Boundary choose_boundary(const File& file, const ImportOptions& options) {
  require(options.tags.empty(), "a TFLite model has no tags");
  Boundary boundary{.signature = choose_signature(file, options.signature)};
  const EntryPoint& entry = file.entry_points().at(boundary.signature);
  boundary.subgraph = &file.subgraph(entry.subgraph);

  std::set<int> fed;
  for (const Feed& feed : options.feeds) {
    boundary.feeds.push_back(find_port(*boundary.subgraph, feed.name, entry.inputs, "inputs"));
    require(fed.insert(boundary.feeds.back().tensor).second, "'{}' is fed twice", feed.name);
  }
  for (const Port& input : entry.inputs) {
    if (fed.insert(input.tensor).second) boundary.inputs.push_back(input);
  }

  std::set<std::string> fetched;
  for (const std::string& name : options.fetches) {
    require(fetched.insert(name).second, "'{}' is fetched twice", name);
    boundary.outputs.push_back(find_port(*boundary.subgraph, name, entry.outputs, "outputs"));
  }
  if (options.fetches.empty()) boundary.outputs = entry.outputs;
  require(!boundary.outputs.empty(), "the model has no outputs; name some with --fetch");
  return boundary;
}

Indices tensors_of(const std::vector<Port>& ports) {
  Indices tensors;
  for (const Port& port : ports) tensors.push_back(port.tensor);
  return tensors;
}

DeclaredShape declared_shape(const Subgraph& subgraph, int tensor) {
  const schema::Tensor& declared = *subgraph.tensors[tensor];
  std::vector<int64_t> sizes = list_of<int64_t>(declared.shape_signature());
  if (sizes.empty()) sizes = list_of<int64_t>(declared.shape());
  // Only files that mark the ranks they know can tell a scalar from an unknown rank.
  if (sizes.empty() && !declared.has_rank() &&
      std::ranges::any_of(subgraph.tensors, &schema::Tensor::has_rank))
    return std::nullopt;
  std::vector<DeclaredAxis> axes;
  axes.reserve(sizes.size());
  for (const int64_t size : sizes) axes.push_back({size == -1 ? std::nullopt : std::optional(size), ""});
  return axes;
}

}  // namespace ingot::tflite
