// The part of ops.h by which an importer demands that something be known, and learns what the user could do
// if not.
#include <algorithm>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/error.h"
#include "ir/fold.h"
#include "ir/ops.h"
#include "ir/shell.h"

namespace ingot {
namespace {

void add_need(std::vector<Need>& needs, Need need) {
  if (std::ranges::find(needs, need) == needs.end()) needs.push_back(std::move(need));
}

void add_axes(std::vector<Need>& needs, const std::vector<Dim>& sizes) {
  for (const Dim& size : sizes) {
    for (const Dim& axis : size.variables()) add_need(needs, {Need::Kind::AxisSize, axis.text()});
  }
}

std::string flags_for(const std::vector<Need>& needs) {
  std::vector<std::string> flags;
  flags.reserve(needs.size());
  for (const Need& need : needs) {
    flags.push_back(need.kind == Need::Kind::AxisSize
                        ? fmt::format("--dim {}=N", need.name)
                        : fmt::format("--const {}=VALUE", quoted_for_shell(need.name)));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

// Computes nodes that depend on constants alone, but that folding left as they would enlarge the object.
Tensor compute_unfolded(std::vector<const Node*> nodes) {
  constexpr int64_t kMostElements = 1 << 24;
  std::ranges::sort(nodes, {}, &Node::id);
  std::unordered_map<const Node*, Tensor> known;
  int64_t elements = 0;
  bool clamped = false;
  for (const Node* node : nodes) {
    const Type& type = node->types[0];
    elements += product(type.shape).value();
    require(elements <= kMostElements && !node->as<Contract>(),
            "an operand that decides a shape or an axis is too large to compute");
    std::vector<Tensor> operands;
    for (const Value operand : node->operands) operands.push_back(known.at(operand.node));
    known[node] = evaluate(node->primitive, {operands, type.dtype, extents_of(type.shape), {}, clamped});
  }
  require(!clamped, "an operand that decides a shape or an axis indexes out of range");
  return known.at(nodes.back());
}

// Walks back from a value that should have been constant to the inputs and axes that it depends on.
Tensor compute_or_ask(Value value) {
  std::vector<Need> inputs;
  std::vector<Need> axes;
  std::vector<const Node*> pending{value.node};
  std::unordered_set<const Node*> seen{value.node};
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    require(node.regions.empty() && !(node.as<Parameter>() && node.as<Parameter>()->input_name.empty()),
            "an operand that decides a shape or an axis is computed by a loop, a branch or a variable");
    if (const auto* parameter = node.as<Parameter>())
      add_need(inputs, {Need::Kind::InputValue, parameter->input_name});
    if (const auto* sizes = node.as<Sizes>()) add_axes(axes, sizes->elements);
    add_axes(axes, node.types[0].shape);
    for (const Value operand : node.operands) {
      if (seen.insert(operand.node).second) pending.push_back(operand.node);
    }
  }
  const std::vector<Need>& needs = inputs.empty() ? axes : inputs;
  if (needs.empty()) return compute_unfolded({seen.begin(), seen.end()});
  throw Error(fmt::format("an operand must be known when compiling; give {}", flags_for(needs)), needs);
}

template <class T>
T only(const std::vector<T>& elements) {
  require(elements.size() == 1, "an operand has {} elements where one is needed", elements.size());
  return elements[0];
}

}  // namespace

Tensor constant_of(Value value) {
  if (product(value.shape()) == 0 && is_static(value.shape()))
    return {value.dtype(), extents_of(value.shape())};
  const std::optional<Tensor> tensor = known_tensor(value);
  if (!tensor) return compute_or_ask(value).dense();
  require(tensor->bytes() <= limits::kConstantBytes, "a constant of shape {} is over the limit of 1 GiB",
          value.shape());
  return tensor->dense();
}

std::vector<int64_t> integers_of(Value value) {
  require(!is_float(value.dtype()), "an operand is {} where integers are needed", value.dtype());
  return constant_of(value).integers();
}

int64_t integer_of(Value value) { return only(integers_of(value)); }

std::vector<Dim> dims_of(Value value) {
  require(product(value.shape()).least() <= limits::kNodes,
          "an operand of shape {} is too long for a list of sizes", value.shape());
  std::optional<std::vector<Dim>> sizes = known_sizes(value);
  return sizes ? std::move(*sizes) : shape_of(integers_of(value));
}

Dim dim_of(Value value) { return only(dims_of(value)); }

void require_equal(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b) return;
  std::vector<Need> needs;
  add_axes(needs, {a, b});
  require(!needs.empty(), "{}", what);
  Builder::current().add_equation(a, b);
  throw Error(fmt::format("{}; give {} to fix the sizes", what, flags_for(needs)), needs);
}

void require_at_most(const Dim& a, const Dim& b, std::string_view what) {
  if (surely_at_most(a, b)) return;
  require(!surely_at_most(b + 1, a), "{}", what);
  Builder::current().add_condition(b - a);
}

}  // namespace ingot
