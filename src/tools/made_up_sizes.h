#pragma once

#include "ir/graph.h"

namespace ingot {

// Sizes that the graph takes, if a search finds any. The batch, which is the first run-time axis to lead an
// input, is as near to `batch` as it may be; other axes get a moderate size.
AxisSizes made_up_sizes(const Graph& graph, int64_t batch);

}  // namespace ingot
