#pragma once

#include "schedule/cpu/chain.h"

namespace ingot::cpu {

// Attention is a product of two activations, some steps on its scores, and a product that sums over one of
// their axes. Its scores grow with the square of a length, so they are made a few queries at a time.
// `parts` counts the routine's strips, to name them.
void cut_attention(Steps& steps, Routine& routine, const std::map<int, Traffic>& traffic, int& parts);

}  // namespace ingot::cpu
