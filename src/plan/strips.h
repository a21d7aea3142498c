#pragma once

#include "plan/program.h"

namespace ingot::plan {

// Takes a long axis through several kernels a strip at a time, so that what they hand on stays in cache.
void cut_into_strips(Routine& routine);

}  // namespace ingot::plan
