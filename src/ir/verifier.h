#pragma once

#include "ir/graph.h"

namespace ingot {

// Derives every type again and checks that each value is defined before its use. Throws an InternalError.
void verify(const Graph& graph);

}  // namespace ingot
