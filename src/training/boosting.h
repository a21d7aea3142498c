#pragma once

#include "mlgo/plugins/advice.h"

namespace ingot::training {

using mlgo::Features;
using mlgo::Forest;

// For calls with these features, the bytes that inlining is worth: below 0 if it costs.
using Examples = std::map<Features, double>;

struct FitOptions {
  int trees, depth;
  double rate;
  double damping;  // The weight of evidence that halves a leaf's value.
};

// One split of cost_estimate, which decides nearly as LLVM's heuristic does at -Oz.
Forest heuristic_rule();

// Adds trees to that rule by gradient boosting, until they are as many as allowed or all examples are right.
Forest fit(const Examples& examples, const FitOptions& options);

// How sure a forest is that it should inline, from 0 to 1.
double confidence(const Forest& forest, const Features& features);

}  // namespace ingot::training
