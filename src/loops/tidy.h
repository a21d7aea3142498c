#pragma once

#include "loops/kernel.h"

namespace ingot::loops {

// Splits loops until addresses need no division, merges neighbours that walk memory as one loop would, drops
// expressions that nothing needs, and numbers the loops afresh.
void tidy_loops(Kernel& kernel);

}  // namespace ingot::loops
