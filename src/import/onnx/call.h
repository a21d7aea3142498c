#pragma once

#include <set>
#include <variant>

#include "ir/ops.h"
#include "support/error.h"

namespace ingot::onnx {

namespace proto {
class Attribute;
class Graph;
class Node;
}  // namespace proto
class RandomState;
struct Scope;

// The calls of functions that lead to a node, and then the node.
using NodePath = std::vector<const proto::Node*>;

// A list of tensors whose length is known when compiling.
struct Sequence {
  Values items;
};

// Stands for what a failed node would have given. It is also thrown, by a subgraph that gives it.
struct Poison {
  int fault;
};

// What a name in a graph stands for. The first alternative is an omitted optional.
using Datum = std::variant<std::monostate, Value, Sequence, Poison>;
using Data = std::vector<Datum>;

Value tensor_in(const Datum& datum);
Values tensors_in(const Data& data);

// A graph held by an attribute. It sees the names around its node.
struct Subgraph {
  const proto::Graph& graph;
  const Scope& around;

  size_t output_count() const;
  // Lowers it in place. Throws the Poison of its results, if there is any.
  Data operator()(const Data& arguments) const;
};

// One node being lowered. Its accessors throw an Error if the node lacks what is asked for. An op must read
// or ignore() each attribute that it knows, since any other is refused.
class Call {
 public:
  Call(const Scope& scope, const proto::Node& node, Data operands, std::vector<bool> wanted)
      : inputs(std::move(operands)), scope_(scope), node_(node), wanted_(std::move(wanted)) {}

  Data inputs;

  int64_t opset() const;
  size_t output_count() const { return wanted_.size(); }
  bool wants(size_t output) const { return output < wanted_.size() && wanted_[output]; }

  bool has(size_t position) const;
  Value operator[](size_t position) const;
  // No value if the input is omitted.
  Value optional(size_t position) const { return has(position) ? (*this)[position] : Value{}; }
  Values tensors(size_t begin = 0) const { return tensors_in(part(inputs, begin)); }
  const Values& sequence(size_t position) const;

  bool has_attribute(std::string_view name) const { return find(name) != nullptr; }
  void ignore(std::string_view name) const { find(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  // An axis of a tensor of this rank, counted from the front.
  int axis(int rank, std::optional<int64_t> fallback, std::string_view name = "axis") const;
  double real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name) const;
  // A text that must be one of the choices. The first is the default.
  std::string choice(std::string_view name, std::initializer_list<const char*> choices) const;
  // Lists are empty if the attribute is absent.
  Extents integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  // A list that must have `count` elements, all `fallback` if it is absent.
  Extents integers(std::string_view name, size_t count, int64_t fallback) const;
  Tensor tensor(std::string_view name) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  Subgraph subgraph(std::string_view name) const;

  // A list that is an attribute in older opsets and an input in newer ones. Empty if it is neither.
  std::vector<Dim> sizes(std::string_view name, size_t position) const;
  // Likewise, for distinct axes of a tensor of this rank.
  Axes axes(int rank, size_t position) const;

  RandomState& random_state() const;
  // Tells this node from any other, and from itself in another call of its function.
  NodePath path() const;

  void check_attributes_known() const;
  // For ops that go on after a failure, and then report more than one.
  Poison fault(const Error& error) const;
  Poison both(Poison first, Poison second) const;

 private:
  const proto::Attribute* find(std::string_view name) const;
  const proto::Attribute* find(std::string_view name, int type, bool required) const;

  const Scope& scope_;
  const proto::Node& node_;
  std::vector<bool> wanted_;
  mutable std::set<std::string, std::less<>> known_;
};

}  // namespace ingot::onnx
