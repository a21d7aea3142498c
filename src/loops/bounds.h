#pragma once

#include "loops/kernel.h"

namespace ingot::loops {

// Drops the integer clamps and choices that their operands' bounds decide, as in the steps of a binary
// search.
void drop_decided_tests(Kernel& kernel);

}  // namespace ingot::loops
