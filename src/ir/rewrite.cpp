#include "ir/rewrite.h"

#include <unordered_map>

#include "ir/builder.h"
#include "ir/replay.h"
#include "support/error.h"

namespace ingot {
namespace {

thread_local RewriteLog* current_log = nullptr;

using UseCounts = std::unordered_map<Value, int, ValueHash>;

// Adds the Checks that are kept, and the control flow around them. Returns whether there are any.
bool add_checks(const Region& region, const CheckFilter& keeps, Values& roots) {
  const size_t before = roots.size();
  for (const Node* node : region.nodes) {
    if (node->regions.empty() && has_checks(*node) && (!keeps || keeps(*node))) roots.push_back({node});
    for (const Region& inner : node->regions) {
      if (add_checks(inner, keeps, roots)) roots.push_back(running_of(*node));
    }
  }
  return roots.size() > before;
}

// Counts the uses of each value that the outputs and Checks depend on. What a loop or a variable carries is
// live only if it reaches one of them.
UseCounts count_live_uses(const Graph& graph, const Values& outputs, const CheckFilter& keeps) {
  std::unordered_map<Value, Values, ValueHash>
      linked;  // What becomes live with a value, beside its operands.
  for (size_t i = 1; i <= graph.variables.size(); ++i)
    linked[graph.body.parameters.end()[-i]] = {graph.body.results.end()[-i]};
  std::unordered_map<Dim, Values> measures;  // By axis. A pass may have copied one.
  for_each_node(graph.body, [&](const Node& node) {
    if (const auto* measure = node.as<Measure>()) measures[measure->axis].push_back({&node});
    if (!node.regions.empty())
      linked[running_of(node)] = {node.as<If>() ? node.operands[0] : Value{&node, 0}};
    for (int i = 0; !node.regions.empty() && i < std::ssize(node.types); ++i) {
      const Region& first = node.regions[0];
      if (node.as<If>()) {
        linked[{&node, i}] = {node.operands[0], first.results[i], node.regions[1].results[i]};
      } else {
        linked[{&node, i}] = {node.operands[i], first.results[i], Value{&node, 0}};
        linked[first.parameters[i]] = {Value{&node, i}};
      }
    }
  });
  UseCounts uses;
  Values pending = outputs;
  add_checks(graph.body, keeps, pending);
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (uses[value]++ > 0) continue;
    const auto link = linked.find(value);
    const Values& next = link == linked.end() ? value.node->operands : link->second;
    pending.insert(pending.end(), next.begin(), next.end());
    for (const Dim& axis : measures.empty() ? Shape{} : measured_axes_of(*value.node))
      pending = joined(std::move(pending), measures[axis]);
  }
  return uses;
}

class Rewriter final : Replay {
 public:
  Rewriter(const Graph& graph, const Values& outputs, const Rule& rule, const LoopRule& loop_rule,
           const CheckFilter& keeps = {})
      : graph_(graph),
        outputs_(outputs),
        rule_(rule),
        loop_rule_(loop_rule),
        uses_(count_live_uses(graph, outputs, keeps)) {}

  Graph run(std::vector<std::string> output_names) {
    Values parameters;
    Values results = outputs_;
    std::vector<Variable> variables;
    const size_t inputs = graph_.inputs().size();
    for (size_t i = 0; i < graph_.body.parameters.size(); ++i) {
      const Value parameter = graph_.body.parameters[i];
      if (i >= inputs) {
        if (!uses_.contains(parameter)) continue;
        variables.push_back(graph_.variables[i - inputs]);
        results.push_back(graph_.body.results[graph_.output_names.size() + i - inputs]);
      }
      parameters.push_back(builder_.add_parameter(parameter.type(), input_name(parameter)));
      bind(parameter, parameters.back());
    }
    for (const Condition& condition : graph_.conditions) builder_.add_condition(condition);
    add_nodes(graph_.body, [&](const Node& node, const Values& operands) {
      const Value replacement = RewriteLog::allows_another() ? rule_({node, operands, shared_}) : Value{};
      if (replacement) RewriteLog::note(node);
      return replacement;
    });
    Graph copy =
        builder_.finish(parameters, copies_of(results), std::move(output_names), std::move(variables));
    copy.feature_names = graph_.feature_names;
    return copy;
  }

 private:
  void bind(Value old, Value copy) override {
    expect(old.type() == copy.type(), "a rewrite keeps a value's type");
    Replay::bind(old, copy);
    if (const auto count = uses_.find(old); count != uses_.end() && count->second > 1) shared_.insert(copy);
  }

  Value unbound(Value /*value*/) const override { throw InternalError("a value is copied before its users"); }
  bool is_needed(Value value) const override { return uses_.contains(value); }

  Values add_loop(const Node& node, const Values& initial, const Region& body) override {
    const Values replacement =
        loop_rule_ && RewriteLog::allows_another() ? loop_rule_(initial, body) : Values{};
    if (!replacement.empty()) RewriteLog::note(node);
    return replacement.empty() ? builder_.add_loop(initial, body) : replacement;
  }

  const Graph& graph_;
  const Values& outputs_;
  const Rule& rule_;
  const LoopRule& loop_rule_;
  UseCounts uses_;
  Builder builder_;
  std::unordered_set<Value, ValueHash> shared_;
};

}  // namespace

RewriteLog::RewriteLog(size_t limit) : limit_(limit), outer_(std::exchange(current_log, this)) {}
RewriteLog::~RewriteLog() { current_log = outer_; }

bool RewriteLog::allows_another() {
  return !current_log || current_log->entries.size() < current_log->limit_;
}

void RewriteLog::note(const Node& node) {
  if (current_log)
    current_log->entries.push_back(fmt::format("{} at node '{}'", current_log->pass, node.origin));
}

Graph rewrite(const Graph& graph, const Rule& rule, const LoopRule& loop_rule) {
  return Rewriter(graph, graph.outputs(), rule, loop_rule).run(graph.output_names);
}

Graph remove_dead_code(const Graph& graph) {
  return rewrite(graph, [](const Site&) { return Value{}; });
}

Graph with_outputs(const Graph& graph, const Values& outputs, const CheckFilter& keeps) {
  std::vector<std::string> names;
  for (const Value output : outputs) names.push_back(output.node->origin);
  return Rewriter(graph, outputs, [](const Site&) { return Value{}; }, {}, keeps).run(names);
}

}  // namespace ingot
