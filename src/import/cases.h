#pragma once

#include "ir/builder.h"

namespace ingot {

// One graph that runs `decided` for the sizes with the decision's outcome, and `other` for the rest. Nothing
// if their ports do not fit. An output of `other` that lacks axes of size 1 gains them, unless `keeps_ranks`.
std::optional<Graph> join_cases(const Builder::Decision& decision, const Graph& decided, const Graph& other,
                                bool keeps_ranks);

}  // namespace ingot
