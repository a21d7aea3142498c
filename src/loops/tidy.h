#pragma once

#include "loops/kernel.h"

namespace ingot::loops {

// Splits the loops from `first` on until addresses need no division by them.
void split_loops(Kernel& kernel, int first);

// Makes one loop of this one and the next, whatever that does to the addresses.
void join_loops(Kernel& kernel, int outer);

// Splits all loops, merges neighbours that walk memory as one loop would, drops expressions that nothing
// needs, and numbers the loops afresh.
void tidy_loops(Kernel& kernel);

}  // namespace ingot::loops
