#pragma once

#include "ir/graph.h"

namespace ingot {

// For a Gather or Scatter at one position that sizes alone decide, the plain movement that equals it; or else
// no value. The operands stand in for the node's own.
Value without_fixed_index(const Node& node, const Values& operands);

}  // namespace ingot
