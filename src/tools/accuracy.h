#pragma once

#include "tools/judge.h"
#include "tools/runner.h"

namespace ingot {

struct Accuracy {
  enum class Verdict {
    Agrees,
    IllConditioned,  // Rounding takes any float32 program as far from the float64 answer.
    CompilerFault,
  };
  Verdict verdict = Verdict::Agrees;
  Runner::Result compiled;
  std::unique_ptr<Judge> judge;  // With the bounds that it has measured, for further results.
  std::vector<Finding> outputs;  // Compiled code against the float64 evaluator.
  std::string first_node;        // Where the two first part, if they do.
  Finding at_first_node;
};

// Compiles a graph and runs it once.
using Execute = std::function<Runner::Result(Graph graph)>;

// Judges compiled code by the float64 evaluator of the graph as it was imported, so the passes are judged
// too.
Accuracy measure_accuracy(const Graph& graph, const std::vector<Tensor>& inputs, const Execute& execute,
                          double tolerance);

// Given that a result is wrong after `count` rewrites: the number, from 1, of one before which it is right
// and after which it is not. 0 if it is wrong with none.
size_t first_wrong_rewrite(size_t count, const std::function<bool(size_t max_rewrites)>& is_right);

}  // namespace ingot
