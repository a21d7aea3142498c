#pragma once

#include "loops/program.h"

namespace ingot::loops {

// Gives the activation of a layer with more than `most_results` a kernel of its own, which works in place.
void split_long_epilogues(Routine& routine, int64_t most_results);

}  // namespace ingot::loops
