#pragma once

#include "plan/program.h"

namespace ingot::plan {

// How many rows of a batch should go through the network together, judging by the routine for one.
int64_t choose_tile_rows(Routine single);

}  // namespace ingot::plan
