#include "ir/evaluator.h"

#include <unordered_map>

#include "support/error.h"

namespace ingot {
namespace {

class Evaluator {
 public:
  Evaluator(const Graph& graph, AxisSizes sizes, const EvaluatorOptions& options)
      : graph_(graph), sizes_(std::move(sizes)), options_(options), tensors_(graph.nodes.size()) {}

  std::vector<Tensor> run(const Region& region, const std::vector<Tensor>& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      tensors_[region.parameters[i].node->id] = {arguments[i].cast(held_as(arguments[i].dtype()))};
    }
    const bool outermost = &region == &graph_.body;
    auto finished = outermost ? last_uses() : decltype(last_uses()){};
    for (const Node* node : region.nodes) {
      if (!node->as<Parameter>()) tensors_[node->id] = run(*node);
      if (const auto* measure = node->as<Measure>();
          measure && !bind(*measure, tensors_[node->id][0].integer(0)))
        return blanks_for(region.results);
      if (!outermost) continue;
      for (int i = 0; options_.observe && i < std::ssize(tensors_[node->id]); ++i) {
        options_.observe({node, i}, tensors_[node->id][i]);
      }
      for (const Node* spent : finished[node]) tensors_[spent->id].clear();
    }
    return tensors_of(region.results);
  }

  const std::string& failure() const { return failure_; }

 private:
  DType held_as(DType dtype) const { return options_.float64 && dtype == DType::F32 ? DType::F64 : dtype; }

  bool bind(const Measure& measure, int64_t count) {
    if (count < 0 || count > upper_limit(measure.axis).evaluate(sizes_)) return false;
    if (!measure.is_guard()) sizes_[measure.axis.text()] = count;
    return true;
  }

  std::vector<Tensor> blanks_for(const Values& results) {
    std::vector<Tensor> blanks;
    for (const Value result : results) {
      Shape shape = result.shape();
      for (const Dim& axis : variables_in(shape)) sizes_.emplace(axis.text(), 0);
      for (Dim& size : shape) size = max(size, 0);
      blanks.emplace_back(held_as(result.dtype()), extents_of(shape, sizes_));
    }
    return blanks;
  }

  std::vector<Tensor> tensors_of(const Values& values) const {
    std::vector<Tensor> tensors;
    tensors.reserve(values.size());
    for (const Value value : values) tensors.push_back(tensors_[value.node->id].at(value.index));
    return tensors;
  }

  std::vector<Tensor> run(const Node& node) {
    std::vector<Tensor> operands = tensors_of(node.operands);
    if (node.as<If>()) return run(node.regions[operands[0].integer(0) ? 0 : 1], {});
    if (node.as<Loop>()) {
      while (operands[0].integer(0)) {
        operands = run(node.regions[0], operands);
        if (options_.goes_on && !options_.goes_on()) break;
      }
      return operands;
    }
    const Type& type = node.types[0];
    bool failed = false;
    const Evaluation context{operands, held_as(type.dtype), extents_of(type.shape, sizes_), sizes_, failed};
    const Tensor result =
        options_.compute ? options_.compute(node, context) : evaluate(node.primitive, context);
    if (failed && failure_.empty()) failure_ = failure_text(node.origin, node.as<Check>()->cause);
    return {result};
  }

  // For each node of the body, the nodes whose tensors are not needed after it.
  std::unordered_map<const Node*, std::vector<const Node*>> last_uses() const {
    std::unordered_map<const Node*, const Node*> last_user;
    for (const Node* user : graph_.body.nodes) {
      for (const Value value : values_read_by(*user)) last_user[value.node] = user;
    }
    for (const Value result : graph_.body.results) last_user.erase(result.node);
    std::unordered_map<const Node*, std::vector<const Node*>> finished;
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): they are freed in any order.
    for (const auto& [node, user] : last_user) finished[user].push_back(node);
    return finished;
  }

  const Graph& graph_;
  AxisSizes sizes_;
  const EvaluatorOptions& options_;
  std::vector<std::vector<Tensor>> tensors_;  // By node.
  std::string failure_;
};

}  // namespace

std::vector<Tensor> initial_variables(const Graph& graph, uint64_t seed) {
  std::vector<Tensor> variables;
  for (const Variable& variable : graph.variables) {
    variables.push_back(variable.initial.clone());
    if (variable.seeded) std::memcpy(variables.back().data(), &seed, sizeof seed);
  }
  return variables;
}

AxisSizes bind_axes(const Graph& graph, const std::vector<Tensor>& inputs) {
  const Values parameters = graph.inputs();
  expect(inputs.size() == parameters.size(), "each input has a tensor");
  AxisSizes sizes;
  std::map<std::string, std::string> set_by;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& wanted = parameters[i].type();
    const Type given{inputs[i].dtype(), shape_of(inputs[i].shape())};
    const std::string& name = input_name(parameters[i]);
    const std::string mismatch =
        fmt::format("input '{}' is {}, but the model takes {}", name, given.text(), wanted.text());
    require(given.dtype == wanted.dtype && given.rank() == wanted.rank(), "{}", mismatch);
    for (int axis = 0; axis < wanted.rank(); ++axis) {
      const Dim& size = wanted.shape[axis];
      const int64_t found = inputs[i].shape()[axis];
      require(!size.is_constant() || size == found, "{}", mismatch);
      if (size.is_constant()) continue;
      require(found >= size.least(), "{} with '{}' at least {}", mismatch, size, size.least());
      require(found <= size.most(), "{} with '{}' at most {}", mismatch, size, size.most());
      const int64_t earlier = sizes.emplace(size.text(), found).first->second;
      require(earlier == found, "{}, and input '{}' sets '{}' to {}", mismatch,
              set_by.emplace(size.text(), name).first->second, size, earlier);
    }
  }
  for (const Condition& condition : graph.conditions) {
    if (condition.slack.evaluate(sizes) >= 0) continue;
    std::vector<std::string> given;
    for (const Dim& axis : condition.slack.variables())
      given.push_back(fmt::format("{} = {}", axis, sizes.at(axis.text())));
    fail("the model cannot take the sizes {}: {}", fmt::join(given, ", "),
         failure_text(condition.origin, condition.cause));
  }
  return sizes;
}

Evaluated evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                   const std::vector<Tensor>& variables, const EvaluatorOptions& options) {
  Evaluator evaluator(graph, bind_axes(graph, inputs), options);
  std::vector<Tensor> results = evaluator.run(graph.body, joined(inputs, variables));
  for (Tensor& result : results) result = result.dense();
  const size_t outputs = graph.output_names.size();
  return {part(results, 0, outputs), part(results, outputs), evaluator.failure()};
}

}  // namespace ingot
