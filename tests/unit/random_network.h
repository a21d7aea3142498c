#pragma once

#include "ir/graph.h"

namespace ingot {

// A float32 network of a few layers, large enough for the rewrites that small random graphs never meet:
// Winograd's method, strips, layouts, skipped zeros. Its one input starts with the axis `batch`.
Graph random_network(unsigned seed);

}  // namespace ingot
