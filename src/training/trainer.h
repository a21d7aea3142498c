#pragma once

#include "training/budget.h"
#include "training/comparison.h"
#include "training/learning_curve.h"
#include "training/search.h"

namespace ingot::training {

struct Trained {
  std::optional<Forest> policy;  // If it beats the heuristic.
  Comparison sizes;
  // Of the latest policy that was tried on modules before the search had seen them.
  std::optional<Comparison> held_out;
  size_t held_out_modules = 0, held_out_compiles = 0;
  LearningCurve curve;
  bool has_converged = false;
};

// Searches, imitates what it has found, and repeats. It starts with a part of the modules, and takes in more
// as far as the budget allows.
Trained run_trainer(const Program& program, Compiler& compiler, const Budget& budget, uint64_t seed);

}  // namespace ingot::training
