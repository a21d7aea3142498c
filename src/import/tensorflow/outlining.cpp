#include "import/tensorflow/outlining.h"

namespace ingot::tensorflow {
namespace {

std::string key_of_node(const Scope& scope, const SourceNode& node) {
  return fmt::format("{}\n{}\n{}", scope.path, scope.function->name, node.name);
}

// Only the results of a call need to be told apart.
std::string key_of_edge(const Session& session, const Scope& scope, const Edge& edge) {
  const SourceNode& node = scope.function->nodes[edge.node];
  return key_of_node(scope, node) + (session.graph.callee(node) ? fmt::format("\n{}", edge.output) : "");
}

// What the functions of an If or a While give it.
std::string key_of_inside(const Scope& scope, const SourceNode& node) {
  return key_of_node(scope, node) + "\ninside";
}

}  // namespace

void outline_boundary(Session& session, const Scope& scope, const std::map<Edge, Datum>& fed) {
  const Function& function = *scope.function;
  for (const auto& [edge, datum] : fed) {
    const SourceNode& node = function.nodes[edge.node];
    const auto* value = std::get_if<Value>(&datum);
    if (value && value->as<Parameter>()) {
      session.outline->add_input(input_name(*value), key_of_edge(session, scope, edge));
    } else if (holds<Poison>(datum)) {
      session.outline->add({node.name,
                            node.op,
                            function.name,
                            "",
                            {},
                            {key_of_edge(session, scope, edge)},
                            Outline::Node::Role::Input});
    }
  }
  if (!scope.caller) return;
  const Scope& caller = *scope.caller;
  const SourceNode& call = caller.function->nodes[scope.calls.back()];
  // The arguments are the call's last inputs.
  for (int i = 1; i <= std::min<int64_t>(function.arguments, std::ssize(call.inputs)); ++i) {
    session.outline->link({key_of_edge(session, caller, call.inputs.end()[-i])},
                          {key_of_node(scope, function.nodes[function.arguments - i])});
  }
  for (int i = 0; i < std::ssize(function.results); ++i) {
    session.outline->link({key_of_edge(session, scope, function.results[i])},
                          {session.graph.callee(call) ? key_of_edge(session, caller, {scope.calls.back(), i})
                                                      : key_of_inside(caller, call)});
  }
}

void outline_node(Session& session, const Scope& scope, const SourceNode& node) {
  Outline::Node own{node.name,
                    node.op,
                    scope.function->name,
                    scope.origin + node.name,
                    {key_of_inside(scope, node)},
                    {key_of_node(scope, node)}};
  for (const Edge& edge : node.inputs) own.reads.push_back(key_of_edge(session, scope, edge));
  if (session.graph.callee(node) || node.op == "Identity" || node.op == "NoOp")
    own.role = Outline::Node::Role::PassesOn;
  session.outline->add(std::move(own));
}

}  // namespace ingot::tensorflow
