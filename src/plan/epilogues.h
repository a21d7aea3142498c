#pragma once

#include "plan/program.h"

namespace ingot::plan {

// Gives the activation of a large layer a kernel of its own, which works in place. There it has all the
// registers, fills its vectors whatever the layer's width, and is emitted once and not for each shape of
// tile.
void split_long_epilogues(Routine& routine);

}  // namespace ingot::plan
