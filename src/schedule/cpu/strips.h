#pragma once

#include "schedule/cpu/vector_kernel.h"

namespace ingot::cpu {

// Takes a long axis through several kernels a strip at a time, so that what they hand on stays in cache.
void cut_into_strips(Routine& routine);

}  // namespace ingot::cpu
