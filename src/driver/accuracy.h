#pragma once

#include "driver/runner.h"

namespace ingot {

// How far a tensor is from a reference.
struct Difference {
  double relative =
      0;  // The largest error over the reference's largest magnitude; infinite if they cannot be compared.
  int64_t position = 0;
  double found = 0, wanted = 0;
  bool exact = false;  // The type allows no error at all.

  bool within(double tolerance) const { return relative <= (exact ? 0 : tolerance); }
  std::string text() const;
};

Difference difference(const Tensor& found, const Tensor& wanted);

struct Accuracy {
  enum class Verdict {
    Agrees,
    IllConditioned,  // Plain float32 arithmetic is as far from the float64 answer as the compiled code is.
    CompilerFault,
  };
  Verdict verdict = Verdict::Agrees;
  Runner::Result compiled;
  std::vector<Difference> outputs;  // Compiled code against the float64 evaluator.
  std::string first_node;           // Where the two first part, if they do.
  Difference at_first_node;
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
