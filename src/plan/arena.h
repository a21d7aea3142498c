#pragma once

#include "plan/program.h"

namespace ingot::plan {

// Gives each scratch buffer an offset, sharing memory among those that are never live together.
void assign_scratch(Routine& routine);

}  // namespace ingot::plan
