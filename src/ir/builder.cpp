#include "ir/builder.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/fold.h"

namespace ingot {
namespace {

thread_local Builder* current_builder = nullptr;

// A shape rule that fails on run-time sizes may hold once they are fixed.
Type infer_or_ask(const Primitive& primitive, const std::vector<Type>& operands) {
  try {
    return infer(primitive, operands);
  } catch (const Error& error) {
    std::vector<Need> needs;
    for (const Type& type : operands) {
      for (const Dim& axis : product(type.shape).variables())
        needs.push_back({Need::Kind::AxisSize, axis.text()});
    }
    if (needs.empty()) throw;
    throw Error(fmt::format("{}; if one size of '{}' fits, give --dim {}=N", error.what(), needs[0].name,
                            needs[0].name),
                needs);
  }
}

// The formula for a size can double with each node.
void check_formulas(const std::vector<Dim>& sizes) {
  constexpr int64_t kLongest = 1 << 13;
  for (const Dim& size : sizes) {
    if (size.is_constant() || std::ssize(size.text()) <= kLongest) continue;
    std::vector<Need> needs;
    for (const Dim& axis : size.variables()) needs.push_back({Need::Kind::AxisSize, axis.text()});
    throw Error(fmt::format("the formula for a size is longer than {} characters; give --dim {}=N", kLongest,
                            needs.at(0).name),
                needs);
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

void expect_condition(Value condition) {
  require(condition.type() == Type{DType::Bool, {}}, "a condition must be one bool, not {}",
          condition.type().text());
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
  // What has no operands is valid everywhere, so it outlives the region that asked for it.
  Scope& scope = operands.empty() ? scopes_.front() : scopes_.back();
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

Values Builder::append_control(Node node) {
  node.types = types_of(node.regions[0].results);
  const Node& added = append(scopes_.back(), std::move(node));
  Values results;
  for (int i = 0; i < std::ssize(added.types); ++i) results.push_back({&added, i});
  return results;
}

Values Builder::add_if(Value condition, Region if_true, Region if_false) {
  expect_condition(condition);
  expect(if_true.results.size() == if_false.results.size(), "branches give equally many results");
  for (size_t i = 0; i < if_true.results.size(); ++i) {
    require(if_true.results[i].type() == if_false.results[i].type(),
            "one branch gives {} where the other gives {}", if_true.results[i].type().text(),
            if_false.results[i].type().text());
  }
  return append_control(
      {.primitive = If{}, .operands = {condition}, .regions = {std::move(if_true), std::move(if_false)}});
}

Values Builder::add_loop(const Values& carried, Region body) {
  expect_condition(carried.at(0));
  expect(body.results.size() == carried.size(), "a loop's body gives each carried value");
  for (size_t i = 0; i < carried.size(); ++i) {
    require(carried[i].type() == body.results[i].type(), "a loop variable changes from {} to {}",
            carried[i].type().text(), body.results[i].type().text());
  }
  return append_control({.primitive = Loop{}, .operands = carried, .regions = {std::move(body)}});
}

void Builder::add_condition(const Dim& slack) {
  if (std::ranges::find(conditions_, slack) == conditions_.end()) conditions_.push_back(slack);
}

Graph Builder::finish(Values parameters, Values results, std::vector<std::string> output_names,
                      std::vector<Variable> variables) {
  graph_.body = {std::move(parameters), std::move(scopes_.front().region.nodes), std::move(results)};
  graph_.output_names = std::move(output_names);
  graph_.variables = std::move(variables);
  graph_.conditions = conditions_;
  return std::move(graph_);
}

}  // namespace ingot
