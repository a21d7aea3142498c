#pragma once

#include "ir/graph.h"

namespace ingot {

inline constexpr int64_t kTypicalBatch = 16;

// A likely size for each of the graph's axes, by what the model does with it.
AxisSizes typical_sizes(const Graph& graph);

}  // namespace ingot
