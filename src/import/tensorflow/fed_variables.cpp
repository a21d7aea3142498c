#include "import/tensorflow/fed_variables.h"

#include "ir/builder.h"

namespace ingot::tensorflow {
namespace {

Type declared_variable_type(const SourceNode& node, const Datum& restored) {
  if (const Datum contents = loaded(restored); holds<Value>(contents))
    return std::get<Value>(contents).type();
  const Attribute* type = node.find("dtype");
  const Attribute* shape = node.find("shape");
  require(type && !type->types.empty() && type->types[0].real() && shape && !shape->shapes.empty() &&
              shape->shapes[0],
          "the variable '{}' is not a numeric tensor of known shape, so it cannot be fed", node.name);
  Type declared{*type->types[0].real(), {}};
  for (const DeclaredAxis& axis : *shape->shapes[0]) {
    require(axis.size.has_value(), "the variable '{}' has an axis of unknown size, so it cannot be fed",
            node.name);
    declared.shape.emplace_back(*axis.size);
  }
  return declared;
}

}  // namespace

std::vector<VariableInput> feed_variables(Session& session, const ImportOptions& options) {
  const Function& main = session.graph.main;
  std::vector<std::string> handles;
  for (const SourceNode& node : main.nodes) {
    if (node.op == "VarHandleOp") handles.push_back(node.name);
  }
  std::vector<FedVariable> wanted = options.variables;
  for (const std::string& name : options.feeds_every_variable ? handles : std::vector<std::string>{})
    wanted.push_back({name});

  std::vector<VariableInput> inputs;
  for (FedVariable& variable : wanted) {
    require(std::ranges::count(handles, variable.node) > 0,
            "the model has no variable '{}' to feed; it has {}", variable.node,
            handles.empty() ? "none" : fmt::format("{}", fmt::join(handles, ", ")));
    const SourceNode& node = main.nodes[main.node_by_name.at(variable.node)];
    const std::string resource = node.resource_name("");
    require(std::ranges::count(inputs, resource, &VariableInput::resource) == 0,
            "the variable '{}' is fed twice", variable.node);
    Datum& contents = session.store[session.named_resource(resource).slot];
    if (!variable.type) variable.type = declared_variable_type(node, contents);
    Builder::current().set_origin(variable.node);
    inputs.push_back({variable, resource, Builder::current().add_parameter(*variable.type, variable.node)});
    contents = inputs.back().parameter;
  }
  return inputs;
}

}  // namespace ingot::tensorflow
