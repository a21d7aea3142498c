#include "emit/manifest.h"

#include <nlohmann/json.hpp>

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

Json describe_ports(const loops::Program& program, const std::vector<loops::Port>& ports) {
  Json list = Json::array();
  for (const loops::Port& port : ports) {
    Json shape = Json::array();
    for (const Dim& size : named_shape(program, port))
      shape.push_back(size.is_constant() ? Json(size.value()) : Json(size.text()));
    list.push_back({{"name", port.name}, {"dtype", name_of(port.type.dtype)}, {"shape", shape}});
  }
  return list;
}

// A derived size is named after the first place where it occurs.
Dim name_derived_size(const loops::Program& program, const Dim& size) {
  for (size_t output = 0;; ++output) {
    const Shape& shape = program.outputs.at(output).type.shape;
    const auto found = std::ranges::find(shape, size);
    if (found == shape.end()) continue;
    std::string name = fmt::format("output{}_axis{}", output, found - shape.begin());
    while (std::ranges::find(program.axes, name, &Dim::text) != program.axes.end()) name += '_';
    return Dim::axis(name);
  }
}

}  // namespace

Shape named_shape(const loops::Program& program, const loops::Port& port) {
  Shape shape = port.type.shape;
  for (Dim& size : shape) {
    if (!size.is_constant() && std::ranges::find(program.axes, size) == program.axes.end())
      size = name_derived_size(program, size);
  }
  return shape;
}

std::string make_manifest(const loops::Program& program, const std::string& name, const Target& target,
                          bool reproducible, const std::vector<bool>& inputs_in_use) {
  Json manifest{{"abi", 1},
                {"name", name},
                {"dims", Json::array()},
                {"min_dims", Json::array()},
                {"max_dims", Json::array()}};
  for (const Dim& axis : program.axes) {
    manifest["dims"].push_back(axis.text());
    manifest["min_dims"].push_back(axis.least());
    manifest["max_dims"].push_back(axis.most());
  }
  manifest["inputs"] = describe_ports(program, program.inputs);
  manifest["outputs"] = describe_ports(program, program.outputs);
  manifest["unused_inputs"] = Json::array();
  for (size_t i = 0; i < inputs_in_use.size(); ++i) {
    if (!inputs_in_use[i]) manifest["unused_inputs"].push_back(program.inputs[i].name);
  }
  manifest["state_bytes"] = program.state_bytes;
  manifest["target"] = target.triple;
  for (const Cpu* cpu : target.cpus) manifest["cpus"].push_back(cpu->name);
  manifest["reproducible"] = reproducible;
  return manifest.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ingot
