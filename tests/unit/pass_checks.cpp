#include "pass_checks.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/evaluator.h"
#include "ir/verifier.h"
#include "passes/passes.h"
#include "tools/accuracy.h"
#include "tools/feeding.h"

namespace ingot {
namespace {

void expect_same_results(const Graph& before, const Graph& after, const std::vector<Tensor>& inputs) {
  const Evaluated wanted = evaluate(before, inputs, {}, {.float64 = true});
  const Evaluated found = evaluate(after, inputs, {}, {.float64 = true});
  const Difference error = difference(found.outputs[0], wanted.outputs[0]);
  EXPECT_TRUE(error.within(1e-5)) << error.text();
  EXPECT_EQ(found.failure, wanted.failure);
}

std::string names_in(const Region& region) {
  std::vector<std::string> names;
  for (const Node* node : region.nodes) {
    if (node->operands.empty() || node->as<View>() || node->as<Reshape>()) continue;
    const std::string text = describe(node->primitive);
    names.push_back(node->as<Elementwise>() ? node->as<Elementwise>()->attributes()
                                            : text.substr(0, text.find('<')));
    for (const Region& inner : node->regions) names.back() += "{" + names_in(inner) + "}";
  }
  return fmt::format("{}", fmt::join(names, " "));
}

}  // namespace

Graph graph_over(const Shape& shape, const std::function<Value(Value)>& compute) {
  Builder builder;
  const Value x = builder.add_parameter({DType::F32, shape}, "x");
  const Value y = compute(x);
  return builder.finish({x}, {y}, {"y"});
}

Value varied(const Extents& shape, double scale) {
  Tensor tensor(DType::F32, shape);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set_real(i, scale * (0.3 + std::sin(scale + static_cast<double>(i * i))));
  return constant(tensor);
}

Value dense(Value x, int64_t units, double scale) {
  const int last = x.rank() - 1;
  return contract(x, axis_range(0, last + 1), varied({x.dim(last).value(), units}, scale), {last, last + 1},
                  joined(axis_range(0, last), Axes{last + 1}));
}

Graph after_passes(const Graph& before) {
  Graph graph = remove_dead_code(before);
  for (const Pass& pass : passes()) {
    graph = pass.run(graph);
    verify(graph);
  }
  return graph;
}

Graph optimised(const Graph& before) {
  Graph graph = after_passes(before);
  std::vector<Tensor> inputs = make_up_inputs(before, 5);
  expect_same_results(before, graph, inputs);
  const double specials[] = {HUGE_VAL, -HUGE_VAL, NAN};
  for (int64_t i = 0; i < 3; ++i) inputs[0].set_real(inputs[0].size() * i / 3, specials[i]);
  expect_same_results(before, graph, inputs);
  return graph;
}

Graph optimised(const Graph& before, const Tensor& input) {
  Graph graph = optimised(before);
  expect_same_results(before, graph, {input});
  return graph;
}

std::string work_in(const Graph& graph) { return names_in(graph.body); }

}  // namespace ingot
