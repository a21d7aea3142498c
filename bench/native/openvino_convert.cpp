// openvino_convert MODEL OUT.xml: writes a model in OpenVINO's own format, with its weights left in float32.
// OpenVINO's Python package does the same, but sends telemetry as soon as it is imported.
#include <iostream>
#include <openvino/core/graph_util.hpp>
#include <openvino/runtime/core.hpp>
#include <regex>

namespace {

// A port has the names of all the nodes that were merged into it.
void keep_numbered_name(ov::Output<ov::Node> port, const std::regex& pattern) {
  for (const std::string& name : port.get_names()) {
    if (std::regex_match(name, pattern)) return port.set_names({name});
  }
}

}  // namespace

int main(int, char** arguments) {
  try {
    ov::Core core;
    const std::shared_ptr<ov::Model> model = core.read_model(arguments[1]);
    for (const auto& port : model->inputs()) keep_numbered_name(port, std::regex(R"(i\d+(:0)?)"));
    for (const auto& port : model->outputs()) keep_numbered_name(port, std::regex(R"(o\d+(:0)?)"));
    ov::save_model(model, arguments[2], false);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
