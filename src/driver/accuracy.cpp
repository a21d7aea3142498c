#include "driver/accuracy.h"

#include <cmath>
#include <numeric>
#include <random>
#include <unordered_map>

#include "ir/evaluator.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

// Two float32 calculations of one ill-conditioned value err by amounts this far apart.
constexpr double kRoundingSpread = 16;
constexpr int kDisturbedRuns = 3;

using Tensors = std::unordered_map<Value, Tensor, ValueHash>;

Tensors exact_values(const Graph& graph, const std::vector<Tensor>& inputs) {
  Tensors tensors;
  evaluate(graph, inputs, initial_variables(graph, 0),
           {true, [&](Value value, const Tensor& tensor) { tensors.emplace(value, tensor); }});
  return tensors;
}

// Moves each float32 by one step, as a different rounding upstream would.
std::vector<Tensor> disturbed(const std::vector<Tensor>& inputs, int seed) {
  std::mt19937 random(seed);
  std::vector<Tensor> moved;
  for (const Tensor& input : inputs) {
    Tensor& tensor = moved.emplace_back(input.clone());
    for (int64_t i = 0, size = tensor.dtype() == DType::F32 ? tensor.size() : 0; i < size; ++i) {
      const auto value = static_cast<float>(tensor.real(i));
      // Whole numbers are usually categories, which no rounding has touched.
      if (value != std::floor(value))
        tensor.set_real(i, std::nextafter(value, random() & 1 ? INFINITY : -INFINITY));
    }
  }
  return moved;
}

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
std::pair<Value, Difference> first_parting(const Graph& graph, Value output, const Tensors& exact,
                                           const Execute& execute, double tolerance) {
  const Values values = milestones(graph, output);
  const std::vector<Tensor> all = execute(with_outputs(graph, values)).outputs;
  for (size_t i = 0; i < values.size(); ++i) {
    const Difference found = difference(all[i], exact.at(values[i]));
    if (!found.within(tolerance)) return {values[i], found};
  }
  const auto alone = [&](Value value) {
    return difference(execute(with_outputs(graph, {value})).outputs[0], exact.at(value));
  };
  const Value first = *std::partition_point(values.begin(), values.end() - 1,
                                            [&](Value value) { return alone(value).within(tolerance); });
  return {first, alone(first)};
}

bool rounding_explains(const Graph& graph, const std::vector<Tensor>& inputs, Value value,
                       const Tensor& exact, const Difference& found) {
  const Graph upstream = with_outputs(graph, {value});
  for (int run = 0; run <= kDisturbedRuns; ++run) {
    const Evaluated plain =
        evaluate(upstream, run == 0 ? inputs : disturbed(inputs, run), initial_variables(upstream, 0));
    const double error = difference(plain.outputs[0], exact).relative;
    if (error > 0 && (found.exact || error * kRoundingSpread >= found.relative)) return true;
  }
  return false;
}

}  // namespace

std::string Difference::text() const {
  if (relative == 0) return "equal";
  if (position < 0) return "the shapes or types differ";
  return fmt::format("off by {:.2g} of the largest magnitude; element {} is {:.9g}, not {:.9g}", relative,
                     position, found, wanted);
}

Difference difference(const Tensor& found, const Tensor& wanted) {
  const bool comparable =
      is_float(found.dtype()) ? is_float(wanted.dtype()) : found.dtype() == wanted.dtype();
  if (!comparable || found.shape() != wanted.shape()) return {HUGE_VAL, -1};
  const Tensor a = found.dense();
  const Tensor b = wanted.dense();
  Difference worst{.exact = !is_float(a.dtype())};
  double largest = 0;
  for (int64_t i = 0, size = a.size(); i < size; ++i) {
    const double x = a.real(i);
    const double y = b.real(i);
    if (std::isfinite(y)) largest = std::max(largest, std::fabs(y));
    if (worst.exact ? a.integer(i) == b.integer(i) : x == y || (std::isnan(x) && std::isnan(y))) continue;
    const double error =
        std::isfinite(x - y) ? std::max(std::fabs(x - y), worst.exact ? 1.0 : 0.0) : HUGE_VAL;
    if (error > worst.relative) worst = {error, i, x, y, worst.exact};
  }
  if (worst.relative > 0) worst.relative /= largest;
  return worst;
}

Accuracy measure_accuracy(const Graph& graph, const std::vector<Tensor>& inputs, const Execute& execute,
                          double tolerance) {
  const Values outputs = graph.outputs();
  const Evaluated exact = evaluate(graph, inputs, initial_variables(graph, 0), {.float64 = true});
  Accuracy accuracy{.compiled = execute(with_outputs(graph, outputs))};
  Tensors all;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Difference& found =
        accuracy.outputs.emplace_back(difference(accuracy.compiled.outputs[i], exact.outputs[i]));
    if (found.within(tolerance) || accuracy.verdict == Accuracy::Verdict::CompilerFault) continue;
    const bool explained = rounding_explains(graph, inputs, outputs[i], exact.outputs[i], found);
    if (explained && accuracy.verdict == Accuracy::Verdict::IllConditioned) continue;
    accuracy.verdict = explained ? Accuracy::Verdict::IllConditioned : Accuracy::Verdict::CompilerFault;
    if (all.empty()) all = exact_values(graph, inputs);
    const auto [value, at_value] = first_parting(graph, outputs[i], all, execute, tolerance);
    accuracy.first_node = value.node->origin;
    accuracy.at_first_node = at_value;
  }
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
