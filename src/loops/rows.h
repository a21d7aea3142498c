#pragma once

#include "ir/graph.h"

namespace ingot::loops {

// What is proven about the rows along one run-time axis.
struct RowProof {
  Dim axis;
  // The first node that mixes rows. If there is none, any run of rows can be computed without the others.
  const Node* mixer = nullptr;
  // Whether a row's result also depends on its number or on the size of the batch, as random numbers do.
  bool positional = false;
  // For each output with the axis: how many consecutive positions along its own axis belong to one row.
  std::vector<std::optional<Dim>> output_steps;
};

// Tries the leading run-time axes of the inputs, and returns the first whose rows are independent or else the
// first of them. Returns nothing if no input starts with a run-time axis.
std::optional<RowProof> prove_rows(const Graph& graph);

// The one axis of the shape whose size depends on `axis`.
std::optional<int> row_axis(const Shape& shape, const Dim& axis);

}  // namespace ingot::loops
