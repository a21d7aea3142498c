#pragma once

#include <string>

#include "ir/graph.h"

namespace ingot {

// One line for each node, with its type and the model node that it came from.
std::string to_string(const Graph& graph);

}  // namespace ingot
