#pragma once

#include "import/import.h"
#include "tools/npz.h"

namespace ingot {

struct Fed {
  Graph graph;
  std::vector<StoredArray> inputs;  // In the graph's order.
  std::vector<std::string> unused;  // Arrays that are no input of the model.
};

// Imports a model for one call. Of the arrays it takes only what `compile` would have asked the user for, and
// their sizes if the model with open axes does not take those.
Fed import_for_arrays(const Model& model, ImportOptions options, const StoredArrays& arrays);

// The sizes of the run-time axes, from the arrays' headers alone. Throws an Error if one does not fit its
// input.
AxisSizes sizes_of_arrays(const Graph& graph, const std::vector<StoredArray>& inputs);
// In the graph's types.
std::vector<Tensor> read_inputs(const Graph& graph, const std::vector<StoredArray>& inputs);

// The distributions that made-up inputs come from. Each kind of integer is valid as an index.
struct Draw {
  enum class Floats { Normal, Fractions };
  enum class Integers { ZerosAndOnes, Ones, Zeros };
  Floats floats = Floats::Normal;
  Integers integers = Integers::ZerosAndOnes;

  std::string text() const;
  bool operator==(const Draw&) const = default;
};

// Seeded inputs, of the sizes that made_up_sizes() gives.
std::vector<Tensor> make_up_inputs(const Graph& graph, int64_t batch, Draw draw = {});

// The first draw on which the model passes its checks and gives no output that is all NaN, or else the
// default.
Draw suitable_draw(const Graph& graph, int64_t batch);

}  // namespace ingot
