#pragma once

#include "ir/graph.h"

namespace ingot::loops {

// The values that need no row of the batch and would have memory in every chunk that computes `results`: a
// mask from sizes, or the one user who meets many items. They are computed once, before the chunks.
Values common_to_rows(const Graph& graph, const Values& results, const Dim& batch);

}  // namespace ingot::loops
