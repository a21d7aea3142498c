#pragma once

#include "ir/graph.h"

// Keeps passes from making an object much larger than its model.
namespace ingot {

// Whether weights are large, and narrower in the model than float32. New values would not be.
bool is_large_and_narrow(Value weights);

// The bytes that passes may still add to the graph's constants.
double room_to_grow(const Graph& graph);

}  // namespace ingot
