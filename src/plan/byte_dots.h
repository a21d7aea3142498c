#pragma once

#include "plan/program.h"

namespace ingot::plan {

// Turns a contraction of uint8 activations with int8 weights into one over 32-bit words of four bytes each,
// which is how CPUs multiply bytes. Leaves any other kernel, and one whose bytes do not lie in fours, as it
// is.
void group_bytes(Kernel& kernel, Routine& routine, Weights& weights);

}  // namespace ingot::plan
