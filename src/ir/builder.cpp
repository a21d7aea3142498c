#include "ir/builder.h"

#include <algorithm>

#include "ir/advice.h"
#include "ir/fold.h"

namespace ingot {
namespace {

thread_local Builder* current_builder = nullptr;

// A shape rule that fails on run-time sizes may hold once they are fixed.
Type infer_or_ask(const Primitive& primitive, const std::vector<Type>& operands) {
  try {
    return infer(primitive, operands);
  } catch (const Error& error) {
    Shape sizes;
    for (const Type& type : operands) sizes = joined(sizes, type.shape);
    const Error asking = ask_for_sizes(fmt::format("{}, unless open axes decide that", error.what()), sizes);
    // No size mends a wrong type.
    const auto has_first_type = [&](const Type& type) { return type.dtype == operands[0].dtype; };
    const bool about_types =
        std::holds_alternative<Elementwise>(primitive) || std::holds_alternative<Check>(primitive) ||
        (std::holds_alternative<Concat>(primitive) && !std::ranges::all_of(operands, has_first_type));
    if (asking.needs().empty() || about_types) throw;
    throw Error(asking);
  }
}

// The formula for a size can double with each node.
void check_formulas(const std::vector<Dim>& sizes) {
  constexpr int64_t kLongest = 1 << 13;
  for (const Dim& size : sizes) {
    if (size.is_constant() || std::ssize(size.text()) <= kLongest) continue;
    throw ask_for_sizes(fmt::format("the formula for a size is longer than {} characters", kLongest), {size});
  }
}

void check_size(const Type& type) {
  check_formulas(type.shape);
  require(type.rank() <= limits::kRank, "a tensor has {} axes; the limit is {}", type.rank(), limits::kRank);
  Dim fixed = 1;
  for (const Dim& size : type.shape) {
    require(size.most() >= 0, "the shape {} has a negative size", type.shape);
    fixed *= std::max<int64_t>(size.least(), 1);
  }
  require(fixed.value() <= limits::kTensorElements, "a tensor of shape {} is over the limit of 2^40 elements",
          type.shape);
}

std::string key_of(const Primitive& primitive, const Values& operands, const Type& type) {
  if (const auto* constant = std::get_if<Constant>(&primitive)) return constant->value.identity();
  std::string key = describe(primitive) + type.text();
  for (const Value operand : operands) key += fmt::format(" {}.{}", operand.node->id, operand.index);
  return key;
}

}  // namespace

Builder::Builder() : scopes_(1), outer_(std::exchange(current_builder, this)) {}
Builder::~Builder() { current_builder = outer_; }

Builder& Builder::current() {
  expect(current_builder != nullptr, "ops need a Builder");
  return *current_builder;
}

const Node& Builder::append(Scope& scope, Node node) {
  require(std::ssize(graph_.nodes) < limits::kNodes, "the model needs more than {} nodes", limits::kNodes);
  node.id = static_cast<int>(graph_.nodes.size());
  node.origin = origin_;
  scope.region.nodes.push_back(&graph_.nodes.emplace_back(std::move(node)));
  return graph_.nodes.back();
}

Value Builder::add(const Primitive& primitive, const Values& operands) {
  const Type type = infer_or_ask(primitive, types_of(operands));
  check_size(type);
  if (const auto* sizes = std::get_if<Sizes>(&primitive)) check_formulas(sizes->elements);
  if (const Value folded = fold(primitive, operands, type)) {
    expect(folded.type() == type, "folding keeps a value's type");
    return folded;
  }
  std::string key = key_of(primitive, operands, type);
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.known.find(key); found != scope.known.end()) return found->second;
  }
  // What has no operands outlives the region that asked for it, unless its size may be negative elsewhere.
  const bool valid_everywhere = operands.empty() && product(type.shape).least() >= 0;
  Scope& scope = valid_everywhere ? scopes_.front() : scopes_.back();
  const Value value{&append(scope, {.primitive = primitive, .operands = operands, .types = {type}})};
  scope.known.emplace(std::move(key), value);
  return value;
}

Value Builder::add_parameter(const Type& type, const std::string& input_name) {
  check_size(type);
  return {&append(scopes_.front(), {.primitive = Parameter{type, input_name}, .types = {type}})};
}

Region Builder::build_region(const std::vector<Type>& parameters,
                             const std::function<Values(const Values&)>& body) {
  Scope& scope = scopes_.emplace_back();
  const std::shared_ptr<void> leave(nullptr, [this](void*) { scopes_.pop_back(); });
  for (const Type& type : parameters) {
    scope.region.parameters.push_back({&append(scope, {.primitive = Parameter{type, ""}, .types = {type}})});
  }
  scope.region.results = body(scope.region.parameters);
  return std::move(scope.region);
}

void Builder::add_condition(const Condition& condition) {
  for (const Scope& scope : scopes_) {
    if (std::ranges::count(scope.region.conditions, condition.slack, &Condition::slack) > 0) return;
  }
  scopes_.back().region.conditions.push_back(condition);
}

void Builder::drop_checks(Scope& scope) {
  std::erase_if(scope.known, [](const auto& entry) { return entry.second.template as<Check>() != nullptr; });
  drop_checks(scope.region);
}

void Builder::drop_checks(Region& region) {
  std::erase_if(region.nodes, [](const Node* node) { return node->as<Check>() != nullptr; });
  for (const Node* node : region.nodes) {
    for (Region& inner : graph_.nodes[node->id].regions) drop_checks(inner);
  }
}

Graph Builder::finish(Values parameters, Values results, std::vector<std::string> output_names,
                      std::vector<Variable> variables) {
  graph_.body = {std::move(parameters), std::move(scopes_.front().region.nodes), std::move(results)};
  graph_.output_names = std::move(output_names);
  graph_.variables = std::move(variables);
  graph_.conditions = conditions();
  return std::move(graph_);
}

}  // namespace ingot
