#pragma once

#include "loops/program.h"

namespace ingot::loops {

// Joins nearby kernels that have the same parallel loops into one with several stores. What the later one
// loaded from the earlier then stays in a register, and is not stored at all if nothing else reads it.
void merge_kernels(Routine& routine);

}  // namespace ingot::loops
