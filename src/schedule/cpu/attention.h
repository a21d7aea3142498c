#pragma once

#include "schedule/cpu/chain.h"

namespace ingot::cpu {

// Attention is a product of two activations, some steps on its scores, and a product that sums over one of
// their axes. Its scores grow with the square of a length, so they are made a few queries at a time.
void cut_attention(Steps& steps, Routine& routine, const std::map<int, Traffic>& traffic);

}  // namespace ingot::cpu
