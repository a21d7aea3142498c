// For tests of kernels whose results must equal the evaluator's to the bit.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "guarded_call.h"
#include "ir/builder.h"
#include "ir/evaluator.h"
#include "ir/rewrite.h"
#include "tools/accuracy.h"

namespace ingot {

inline Tensor any_integers(DType dtype, const Extents& shape, uint64_t mask = ~uint64_t{0}) {
  std::mt19937_64 random(product(shape));
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, static_cast<int64_t>(random() & mask));
  return tensor;
}

inline Graph graph_of(const Type& type, const std::function<Value(Value)>& compute) {
  Builder builder;
  const Value x = builder.add_parameter(type, "x");
  const Value y = compute(x);
  return builder.finish({x}, {y}, {"y"});
}

inline void expect_exact_on_every_cpu(const Graph& graph, const std::vector<Tensor>& inputs,
                                      const std::function<void(const Compiled&)>& inspect) {
  for (const Cpu* cpu : joined(host_cpus(), std::vector<const Cpu*>{nullptr})) {
    // The best level is taken twice, the second time with AMX.
    const Compiled compiled = compile(
        with_outputs(graph, graph.outputs()),
        {.target = make_target("", {cpu ? std::string(cpu->name) : "native"}), .avoids_amx = cpu != nullptr});
    inspect(compiled);
    for (const Tensor& input : inputs) {
      const Difference error = difference(call_guarded(compiled, {input}, true).outputs[0],
                                          evaluate(graph, {input}, {}).outputs[0]);
      EXPECT_EQ(error.relative, 0) << (cpu ? cpu->name : "native") << " on "
                                   << to_string(shape_of(input.shape())) << ": " << error.text();
    }
  }
}

}  // namespace ingot
