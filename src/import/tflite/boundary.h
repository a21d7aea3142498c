#pragma once

#include "import/import.h"
#include "import/tflite/file.h"

namespace ingot::tflite {

// Where the compiled part of a model begins and ends.
struct Boundary {
  std::string signature;
  const Subgraph* subgraph;
  std::vector<Port> feeds;   // Named by --feed.
  std::vector<Port> inputs;  // The model's other inputs.
  std::vector<Port> outputs;
};

Boundary choose_boundary(const File& file, const ImportOptions& options);

Indices tensors_of(const std::vector<Port>& ports);
DeclaredShape declared_shape(const Subgraph& subgraph, int tensor);

}  // namespace ingot::tflite
