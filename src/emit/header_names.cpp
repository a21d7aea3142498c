#include "emit/header_names.h"

#include "emit/identifiers.h"
#include "emit/manifest.h"

namespace ingot {

using loops::Port;
using loops::Program;

std::vector<std::string> port_identifiers(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return identifiers_for(names, {"Inputs", "Outputs", "StridedInputs", "StridedOutputs"});
}

std::vector<std::string> axis_identifiers(const Program& program) {
  std::vector<std::string> names;
  names.reserve(program.axes.size());
  for (const Dim& axis : program.axes) names.push_back(axis.text());
  return identifiers_for(names, {"inputs", "outputs", "dims", "sources", "targets", "lines", "lines_for",
                                 "shape", "state_", "scratch_", "Inputs", "Outputs", "Status",
                                 "StridedInputs", "StridedOutputs", "DeviceCall", "device_call"});
}

std::string port_lines(const Program& program, const std::vector<Port>& ports, const std::string& pattern) {
  const std::vector<std::string> identifiers = port_identifiers(ports);
  std::string lines;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Type type{ports[i].type.dtype, named_shape(program, ports[i])};
    lines += fmt::format(fmt::runtime(pattern), fmt::arg("id", identifiers[i]),
                         fmt::arg("type", c_type(type.dtype)),
                         fmt::arg("about", quoted_for_comment(ports[i].name) + ": " + type.text()));
  }
  return lines;
}

}  // namespace ingot
