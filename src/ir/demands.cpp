// The part of ops.h by which an importer demands that something be known, and learns what the user could do
// if not.
#include <algorithm>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/equal_sizes.h"
#include "ir/fold.h"
#include "ir/measuring.h"
#include "ir/ops.h"

namespace ingot {
namespace {

Error ask_for_values(const std::vector<const Parameter*>& inputs, bool tests_floats) {
  std::vector<std::string> data;
  for (const Parameter* input : inputs) {
    if (!looks_like_a_setting(input->type) || (tests_floats && is_float(input->type.dtype)))
      data.push_back("'" + input->input_name + "'");
  }
  std::vector<Need> needs;
  needs.reserve(inputs.size());
  for (const Parameter* input : inputs)
    needs.push_back({Need::Kind::InputValue, input->input_name, data.empty()});
  return Error(data.empty()
                   ? "an operand must be known when compiling"
                   : fmt::format("an operand that must be known when compiling depends on the data in {}",
                                 fmt::join(data, " and ")),
               needs);
}

// Computes nodes that depend on constants alone, but that folding left as they would enlarge the object.
Tensor compute_unfolded(std::vector<const Node*> nodes) {
  constexpr int64_t kMostElements = 1 << 24;
  std::ranges::sort(nodes, {}, &Node::id);
  std::unordered_map<const Node*, Tensor> known;
  int64_t elements = 0;
  for (const Node* node : nodes) {
    const Type& type = node->types[0];
    elements += product(type.shape).value();
    require(elements <= kMostElements && !node->as<Contract>(),
            "an operand that decides a shape or an axis is too large to compute");
    std::vector<Tensor> operands;
    for (const Value operand : node->operands) operands.push_back(known.at(operand.node));
    known[node] = evaluate(node->primitive, operands, type.dtype, extents_of(type.shape));
  }
  return known.at(nodes.back());
}

// Walks back from a value that should have been constant to the inputs and axes that it depends on.
Tensor compute_or_ask(Value value) {
  std::vector<const Parameter*> inputs;
  std::vector<Dim> sizes;
  bool tests_floats = false;
  std::vector<const Node*> pending{value.node};
  std::unordered_set<const Node*> seen{value.node};
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    require(node.regions.empty() && !(node.as<Parameter>() && node.as<Parameter>()->input_name.empty()),
            "an operand that decides a shape or an axis is computed by a loop, a branch or a variable");
    if (const auto* parameter = node.as<Parameter>()) inputs.push_back(parameter);
    for (const Dim& size :
         joined(node.types[0].shape, node.as<Sizes>() ? node.as<Sizes>()->elements : Shape{})) {
      if (!size.is_constant()) sizes.push_back(size);
    }
    tests_floats |= node.as<Elementwise>() && node.types[0].dtype == DType::Bool &&
                    is_float(node.operands[0].dtype()) && node.types[0].rank() > 0;
    for (const Value operand : node.operands) {
      if (seen.insert(operand.node).second) pending.push_back(operand.node);
    }
  }
  if (!inputs.empty()) throw ask_for_values(inputs, tests_floats);
  if (!sizes.empty()) throw ask_for_sizes("an operand must be known when compiling", sizes);
  return compute_unfolded({seen.begin(), seen.end()});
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
  std::optional<std::vector<Dim>> sizes = derived_sizes(value);
  if (sizes) return std::move(*sizes);
  if (!is_integer(value.dtype()) || !may_hold_sizes(value.shape()) || !is_found_in_data(value))
    return shape_of(integers_of(value));
  Shape found;
  for (int64_t i = 0; i < product(value.shape()).value(); ++i)
    found.push_back(size_in_data(element_of(value, i)));
  return found;
}

Dim dim_of(Value value) { return only(dims_of(value)); }

bool decide(const Dim& holds, std::string_view what) {
  if (holds.is_constant()) return holds != 0;
  require(!is_measured(holds), "{}, which depends on data here", what);
  Builder& builder = Builder::current();
  std::vector<Builder::Decision>& made = builder.findings.decisions;
  if (const auto earlier = std::ranges::find(made, holds, &Builder::Decision::holds); earlier != made.end())
    return earlier->outcome;
  const bool outcome = builder.chooses(holds, holds.evaluate(usual_sizes({holds})) != 0);
  made.push_back({holds, outcome, std::string(what), builder.origin()});
  return outcome;
}

bool outcome_of(Value condition) {
  return decide(dim_of(condition), "a branch that these sizes take gives another rank");
}

void require_at_most(const Dim& a, const Dim& b, std::string_view what) {
  if (surely_at_most(a, b)) return;
  require(!surely_at_most(b + 1, a), "{}", what);
  Builder& builder = Builder::current();
  builder.add_condition({b - a, std::string(what), builder.origin()});
}

}  // namespace ingot
