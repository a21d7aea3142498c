#pragma once

#include <unordered_set>

#include "ir/graph.h"

// Where a change in the last bits of a float would show.
namespace ingot {

// The float values of a graph that reach a step: a cast to an integer, a comparison, a rounding, or the edge
// of a function's domain. Their arithmetic must round as the model spells it. What lies behind a layer with
// trained weights and a bias is not among them: that is exact in no order. Without the bias, zeros stay
// exact.
class AheadOfSteps {
 public:
  explicit AheadOfSteps(const Graph& graph);

  bool contains(Value value) const { return values_.contains(value); }

 private:
  std::unordered_set<Value, ValueHash> values_;
};

// Whether no element is NaN or of a greater magnitude.
bool all_within(const Tensor& tensor, double bound);

// Whether they are floats that need more than 16 bits in fixed point. Products with
// other weights, such as small integers or halves, are often exact.
bool is_trained(const Tensor& weights);
// Whether an operand is such a constant, or a view of one.
bool has_trained_weights(const Values& factors);

}  // namespace ingot
