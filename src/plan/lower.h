#pragma once

#include "plan/kernel_builder.h"
#include "plan/program.h"

namespace ingot::plan {

// A tensor that the caller of a routine owns.
struct Endpoint {
  Value value;
  Buffer buffer;
  std::optional<Dim> row_step;  // As in RowProof, if it has the batch axis.
};

// The kernels that compute the results from the parameters, with plain loops and no memory assigned yet.
// Constants go into the program's weights.
Routine lower(const Graph& graph, const std::vector<Endpoint>& parameters,
              const std::vector<Endpoint>& results, const TileScope& tile, Program& program);

}  // namespace ingot::plan
