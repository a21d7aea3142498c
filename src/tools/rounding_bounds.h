#pragma once

#include "ir/evaluator.h"
#include "tools/rounding_error.h"

namespace ingot {

// How far rounding can take each element of each output from the float64 evaluator's.
//
// Worst-case bounds grow by a factor with every layer, and say nothing about a deep network. These are
// measured instead: the graph is evaluated again with an error added at every op, and each bound is a
// multiple of the furthest that its element has moved. So errors cancel, shrink and spread as real ones do,
// and an element that does not depend on a large value gains nothing from it.
class RoundingBounds {
 public:
  // The graph must outlive it.
  RoundingBounds(const Graph& graph, const std::vector<Tensor>& inputs, Arithmetic arithmetic);

  const Evaluated& exact() const { return exact_; }
  // Infinite where rounding decides whether the element is finite.
  const std::vector<double>& of(size_t output) const { return bounds_.at(output); }
  // The size of the terms that an element with such a bound was made from.
  static double terms_behind(double bound, DType dtype);

  // Bounds start at 0 and only grow, so a caller may stop once they are wide enough. This takes one more
  // sample, or returns false if they are final.
  bool widen();

 private:
  // One evaluation with rounding errors, or nothing if they keep a loop from ending.
  std::optional<Evaluated> sample(const Rounding& rounding);

  const Graph& graph_;
  std::vector<Tensor> inputs_;
  Arithmetic arithmetic_;
  Evaluated exact_;
  std::vector<std::vector<double>> bounds_;
  unsigned samples_ = 0;
  // What the first sample decided, in order, and how many steps its loops took.
  std::vector<Tensor> decisions_;
  int64_t steps_ = 0;
};

}  // namespace ingot
