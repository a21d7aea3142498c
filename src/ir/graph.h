#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "ir/primitives.h"

namespace ingot {

struct Node;

// One result of a node.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  // Negative axes count from the end. Throws an Error if there is no such axis.
  const Dim& dim(int axis) const;
  Value operand(int position) const;
  // The primitive that makes this value, if it is a T.
  template <class T>
  const T* as() const;
  // The first operand if a T makes this value, and otherwise the value itself.
  template <class T>
  Value before() const {
    return as<T>() ? operand(0) : *this;
  }
  bool is(ScalarOp op) const { return as<Elementwise>() && as<Elementwise>()->op == op; }

  explicit operator bool() const { return node != nullptr; }
  friend bool operator==(const Value&, const Value&) = default;
};

using Values = std::vector<Value>;

struct ValueHash {
  size_t operator()(const Value& value) const { return std::hash<const Node*>()(value.node) + value.index; }
};

// Sizes are valid only where `slack` is not negative.
struct Condition {
  Dim slack;
  std::string cause, origin;  // What goes wrong otherwise, and at which of the model's nodes.
};

// Nodes in an order that can be executed. They may use the values of the regions around them.
struct Region {
  Values parameters;
  std::vector<const Node*> nodes;
  Values results;
  std::vector<Condition>
      conditions;  // What it needs to run. The Builder turns them into nodes when it is used.
};

struct Node {
  int id;  // Its place in Graph::nodes.
  Primitive primitive;
  Values operands;
  std::vector<Type> types;
  std::vector<Region> regions;
  std::string origin;  // The model's name for the node that it came from.

  template <class T>
  const T* as() const {
    return std::get_if<T>(&primitive);
  }
};

// A value that lasts from one call to the next.
struct Variable {
  std::string name;  // No two in a graph have the same: lowering finds their memory by it.
  Tensor initial;
  bool seeded = false;  // Its first eight bytes start as the seed given to net_init_state.
};

// The body's parameters are the inputs and then the variables; its results are the outputs and then the
// variables' next values.
struct Graph {
  Graph() = default;
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  Graph(const Graph&) = delete;  // Values point into `nodes`.
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  std::deque<Node> nodes;  // Owns the nodes of every region.
  Region body;
  std::vector<std::string> output_names;
  std::vector<Variable> variables;
  std::vector<Condition> conditions;  // Those of every call.
  // Along the last axis of the first input, if the model names them.
  std::vector<std::string> feature_names;

  Values inputs() const { return part(body.parameters, 0, body.parameters.size() - variables.size()); }
  Values outputs() const { return part(body.results, 0, output_names.size()); }
  // The run-time axes, in the order in which the inputs first show them.
  std::vector<Dim> axes() const;
};

// Visits every node, a control-flow node after those inside it.
void for_each_node(const Region& region, const std::function<void(const Node&)>& visit);

// Its operands, and all that its regions use or give.
Values values_read_by(const Node& node);
// Whether the node is a Check or a guard, or has one in its regions.
bool has_checks(const Node& node);
bool has_checks(const Region& region);
bool has_measures(const Region& region);
// The measured axes that a node's type or attributes mention.
std::vector<Dim> measured_axes_of(const Node& node);
// How a failure at one of the model's nodes is told to the user.
std::string failure_text(const std::string& origin, const std::string& cause);

// For each input, whether a node or a result reads it.
std::vector<bool> inputs_in_use(const Graph& graph);

// Of all the forests in a graph together.
struct ForestFacts {
  int64_t trees = 0, leaves = 0, depth = 0, features = 0;
};
std::optional<ForestFacts> forest_facts(const Graph& graph);

std::vector<Type> types_of(const Values& values);
const std::string& input_name(Value input);

inline const Type& Value::type() const { return node->types[index]; }
inline Value Value::operand(int position) const { return node->operands[position]; }
template <class T>
const T* Value::as() const {
  return node->as<T>();
}

}  // namespace ingot
