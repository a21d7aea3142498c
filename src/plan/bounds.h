#pragma once

#include "plan/kernel.h"

namespace ingot::plan {

// Drops the integer clamps and choices that their operands' bounds decide, as in the steps of a binary
// search.
void drop_decided_tests(Kernel& kernel);

}  // namespace ingot::plan
