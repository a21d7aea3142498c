#pragma once

#include "plan/program.h"

namespace ingot::plan {

// Chooses for each kernel the loop that fills vectors, and lays out the operands of contractions to suit it:
// weights when compiling, others by a copy at run time. Afterwards every constant has its place in `weights`.
void vectorize(Routine& routine, Weights& weights, const PlanOptions& options);

}  // namespace ingot::plan
