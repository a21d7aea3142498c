#include "ir/builder.h"

#include <algorithm>
#include <set>

#include "ir/fold.h"
#include "ir/ops.h"
#include "support/hash.h"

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

size_t hash_with(size_t hash, const Shape& sizes) {
  for (const Dim& size : sizes) hash = hash_together(hash, size.hash());
  return hash;
}

// It leaves out the attributes in which few nodes with the same operands differ.
size_t hash_of(const Primitive& primitive, const Values& operands, const Type& type) {
  size_t hash = hash_with(hash_together(primitive.index(), type.dtype), type.shape);
  for (const Value operand : operands) hash = hash_together(hash, operand.node->id, operand.index);
  if (const auto* constant = std::get_if<Constant>(&primitive))
    return hash_together(hash, constant->value.hash());
  if (const auto* sizes = std::get_if<Sizes>(&primitive)) return hash_with(hash, sizes->elements);
  if (const auto* view = std::get_if<View>(&primitive)) return hash_with(hash, view->starts);
  return hash;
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
  const size_t hash = hash_of(primitive, operands, type);
  for (const Scope& scope : scopes_) {
    for (auto [known, end] = scope.known.equal_range(hash); known != end; ++known) {
      const Node& node = *known->second.node;
      if (node.operands == operands && node.primitive == primitive) return known->second;
    }
  }
  Node node{.primitive = primitive, .operands = operands, .types = {type}};
  // What has no operands outlives the region that asked for it, unless its size may be negative or unknown
  // elsewhere.
  const bool valid_everywhere =
      operands.empty() && product(type.shape).least() >= 0 && measured_axes_of(node).empty();
  Scope& scope = valid_everywhere ? scopes_.front() : scopes_.back();
  if (const auto* measure = node.as<Measure>()) scope.measured.push_back(measure->axis);
  const Value value{&append(scope, std::move(node))};
  scope.known.emplace(hash, value);
  return value;
}

Dim Builder::add_measure(Value count, const Dim& limit, int64_t typical) {
  Dim axis = Dim::measured(measures_, upper_limit(limit), typical);
  for (const Scope& scope : scopes_) {
    for (auto [known, end] = scope.known.equal_range(hash_of(Measure{}, {count}, count.type())); known != end;
         ++known) {
      const auto* earlier = known->second.as<Measure>();
      if (earlier && known->second.operand(0) == count && upper_limit(earlier->axis) == upper_limit(axis))
        return earlier->axis;
    }
  }
  require(++measures_ <= limits::kMeasuredSizes, "more than {} sizes depend on data", limits::kMeasuredSizes);
  add(Measure{axis}, {count});
  return axis;
}

bool Builder::is_bound_here(const Dim& size) const {
  return !is_measured(size) || std::ranges::all_of(size.variables(), [&](const Dim& axis) {
    return !is_measured(axis) || std::ranges::any_of(scopes_, [&](const Scope& scope) {
      return std::ranges::count(scope.measured, axis) > 0;
    });
  });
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

void Builder::extend_region(Region& region, const std::function<void(Values&)>& edit) {
  Scope& scope = scopes_.emplace_back(Scope{std::move(region), {}});
  for (const Node* node : scope.region.nodes) {
    if (const auto* measure = node->as<Measure>()) scope.measured.push_back(measure->axis);
  }
  const std::shared_ptr<void> leave(nullptr, [this](void*) { scopes_.pop_back(); });
  edit(scope.region.results);
  region = std::move(scope.region);
}

void Builder::add_condition(const Condition& condition) {
  if (is_measured(condition.slack)) {
    const Value slack = size_scalar(condition.slack, DType::I64);
    check_that(slack >= 0, condition.cause);
    add(Measure{0}, {minimum(slack, 0)});
    return;
  }
  for (const Scope& scope : scopes_) {
    if (std::ranges::count(scope.region.conditions, condition.slack, &Condition::slack) > 0) return;
  }
  scopes_.back().region.conditions.push_back(condition);
}

void Builder::drop_checks(Scope& scope) {
  // A Measure must come after its Check, so it cannot be used again either.
  std::erase_if(scope.known, [](const auto& entry) {
    return has_checks(*entry.second.node) || entry.second.template as<Measure>();
  });
  drop_checks(scope.region);
}

void Builder::drop_checks(Region& region) {
  std::erase_if(region.nodes, [](const Node* node) { return node->regions.empty() && has_checks(*node); });
  for (const Node* node : region.nodes) {
    for (Region& inner : graph_.nodes[node->id].regions) drop_checks(inner);
  }
}

Graph Builder::finish(Values parameters, Values results, std::vector<std::string> output_names,
                      std::vector<Variable> variables) {
  graph_.body = {std::move(parameters), std::move(scopes_.front().region.nodes), std::move(results)};
  graph_.output_names = std::move(output_names);
  graph_.variables = std::move(variables);
  // A TFLite file may give several tensors one name.
  std::set<std::string> taken;
  for (Variable& variable : graph_.variables) {
    while (!taken.insert(variable.name).second) variable.name += fmt::format("#{}", taken.size());
  }
  graph_.conditions = conditions();
  return std::move(graph_);
}

}  // namespace ingot
