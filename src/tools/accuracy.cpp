#include "tools/accuracy.h"

#include <numeric>

#include "ir/rewrite.h"

namespace ingot {
namespace {

// The last value that each of the model's nodes gives, in order, ending with `output`.
Values milestones(const Graph& graph, Value output) {
  std::unordered_set<const Node*> needed{output.node};
  std::unordered_set<std::string> named;
  Values found;
  for (size_t i = graph.body.nodes.size(); i-- > 0;) {
    const Node* node = graph.body.nodes[i];
    if (!needed.contains(node) || node->operands.empty()) continue;
    for_each_node({.nodes = {node}}, [&](const Node& inner) {
      for (const Value operand : inner.operands) needed.insert(operand.node);
    });
    const bool repeats = node->as<View>() && node->as<View>()->repeats();
    if (node == output.node || (!repeats && node->regions.empty() && named.insert(node->origin).second)) {
      found.push_back(node == output.node ? output : Value{node});
    }
  }
  return found.empty() ? Values{output} : Values{found.rbegin(), found.rend()};
}

// Asking for a value changes what is fused with it, which can hide a fault. So all are asked for at once,
// which is quick, and only if that shows nothing are they bisected one at a time.
std::pair<Value, Finding> first_parting(const Graph& graph, const std::vector<Tensor>& inputs, Value output,
                                        Verdict verdict, const Execute& execute, double tolerance) {
  const Values values = milestones(graph, output);
  const Graph opened = with_outputs(graph, values);
  Judge judge(opened, inputs, tolerance);
  const std::vector<Tensor> all = execute(with_outputs(graph, values)).outputs;
  for (size_t i = 0; i < values.size(); ++i) {
    const Finding found = judge(i, all[i]);
    if (found.verdict >= verdict) return {values[i], found};
  }
  const auto alone = [&](Value value) {
    return judge(std::ranges::find(values, value) - values.begin(),
                 execute(with_outputs(graph, {value})).outputs[0]);
  };
  const Value first = *std::partition_point(values.begin(), values.end() - 1,
                                            [&](Value value) { return alone(value).verdict < verdict; });
  return {first, alone(first)};
}

}  // namespace

Accuracy measure_accuracy(const Graph& graph, const std::vector<Tensor>& inputs, const Execute& execute,
                          double tolerance) {
  const Values outputs = graph.outputs();
  Accuracy accuracy{.compiled = execute(with_outputs(graph, outputs)),
                    .judge = std::make_unique<Judge>(graph, inputs, tolerance)};
  Judge& judge = *accuracy.judge;
  for (size_t i = 0; i < outputs.size(); ++i)
    accuracy.outputs.push_back(judge(i, accuracy.compiled.outputs[i]));
  const auto worst = std::ranges::max_element(accuracy.outputs, {}, &Finding::verdict);
  if (worst == accuracy.outputs.end() || worst->verdict == Verdict::Agrees) return accuracy;

  accuracy.verdict =
      worst->verdict == Verdict::Wrong ? Accuracy::Verdict::CompilerFault : Accuracy::Verdict::IllConditioned;
  const auto [value, at_value] = first_parting(graph, inputs, outputs[worst - accuracy.outputs.begin()],
                                               worst->verdict, execute, tolerance);
  accuracy.first_node = value.node->origin;
  accuracy.at_first_node = at_value;
  return accuracy;
}

size_t first_wrong_rewrite(size_t count, const std::function<bool(size_t)>& is_right) {
  if (!is_right(0)) return 0;
  size_t right = 0;
  size_t wrong = count;
  while (wrong - right > 1) {
    const size_t middle = std::midpoint(right, wrong);
    (is_right(middle) ? right : wrong) = middle;
  }
  return wrong;
}

}  // namespace ingot
