#pragma once

#include "loops/kernel_builder.h"
#include "loops/program.h"

namespace ingot::loops {

// A tensor that the caller of a routine owns.
struct Endpoint {
  Value value;
  Buffer buffer;
  std::optional<Dim> row_step;  // As in RowProof, if it has the batch axis.
};

Values values_of(const std::vector<Endpoint>& endpoints);

// Gives the same dense tensor each time it is asked for one, so that routines share their weights.
class DenseConstants {
 public:
  const Tensor& of(const Tensor& tensor);
  const std::shared_ptr<const PackedTrees>& of(const Forest& forest);

 private:
  ByTensor<Tensor> dense_;
  std::map<const Trees*, std::shared_ptr<const PackedTrees>> packed_;
};

// The kernels that compute the results from the parameters. The program numbers their checks and measures.
Routine lower_routine(const Graph& graph, const std::vector<Endpoint>& parameters,
                      const std::vector<Endpoint>& results, const ChunkScope& chunk, const Program& program,
                      DenseConstants& constants);

}  // namespace ingot::loops
