#pragma once

#include "ir/graph.h"

namespace ingot {

// A small part of the graph that still fails. It drops outputs, ends the graph sooner, and replaces nodes by
// their operands and by new inputs.
Graph shrink(const Graph& graph, const std::function<bool(const Graph&)>& fails);

// C++ statements that define `graph`.
std::string as_source(const Graph& graph);

}  // namespace ingot
