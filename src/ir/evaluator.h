#pragma once

#include "ir/graph.h"

namespace ingot {

struct EvaluatorOptions {
  // Holds every float32 tensor as float64, to give the answer that rounding errors are measured against.
  bool float64 = false;
  // Sees each value of the graph's body as it is computed.
  std::function<void(Value, const Tensor&)> observe;
  // Computes each node but control flow, in place of its primitive.
  std::function<Tensor(const Node&, const Evaluation&)> compute;
  // Is asked after each round of a loop, and ends that loop by returning false.
  std::function<bool()> goes_on;
};

struct Evaluated {
  std::vector<Tensor> outputs;
  std::vector<Tensor> variables;  // After the call.
  std::string failure;            // The failure_text() of the first Check that failed; empty if none did.
};

// The variables as net_init_state sets them.
std::vector<Tensor> initial_variables(const Graph& graph, uint64_t seed);

// The sizes of the run-time axes in a call with these inputs. Throws an Error if an input has the wrong type
// or shape.
AxisSizes bind_axes(const Graph& graph, const std::vector<Tensor>& inputs);

// Runs the graph node by node. It is slow and plain, so that it can judge the compiled code.
Evaluated evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                   const std::vector<Tensor>& variables, const EvaluatorOptions& options = {});

}  // namespace ingot
