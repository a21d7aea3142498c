#pragma once

#include "schedule/cpu/packing.h"

namespace ingot::cpu {

// Chooses for each kernel the loop that fills vectors, and lays out the operands of contractions to suit it:
// weights when compiling, others by a copy at run time. Afterwards every constant has its place in the plan's
// weights.
void vectorize(Routine& routine, Plan& plan, Packer& packer, const PlanOptions& options);

}  // namespace ingot::cpu
