#pragma once

#include <functional>
#include <string>

#include "ir/ops.h"

// What the tests of the passes share.
namespace ingot {

inline const Dim kRows = Dim::axis("batch");

Graph graph_over(const Shape& shape, const std::function<Value(Value)>& compute);
// Weights that differ for each scale.
Value varied(const Extents& shape, double scale = 1);
// A layer along the last axis.
Value dense(Value x, int64_t units, double scale = 1);

Graph after_passes(const Graph& before);
// Also expects the float64 evaluator to give the same outputs and status as before, for made-up
// inputs and for those with infinities and NaN among them.
Graph optimised(const Graph& before);
// Also expects that of the given input.
Graph optimised(const Graph& before, const Tensor& input);

// The names of the nodes, without parameters, constants and views. A loop's body is in braces.
std::string work_in(const Graph& graph);
inline std::string work_left(const Graph& before) { return work_in(optimised(before)); }

}  // namespace ingot
