#pragma once

#include "import/import.h"

namespace ingot {

// The bounds on each axis of the conditions, outside which one of them surely fails.
std::map<std::string, AxisBounds> bounds_implied_by(const std::vector<Condition>& conditions);

}  // namespace ingot
