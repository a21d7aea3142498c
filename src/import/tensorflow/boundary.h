#pragma once

#include "import/tensorflow/session.h"

namespace ingot::tensorflow {

// An input or an output of the compiled model.
struct Port {
  std::string name;
  Location location;
  const SourceNode* node;
  std::string function;  // The one that holds the node.
  ElementType type;
  DeclaredShape shape;
  bool declared;  // By a signature or a placeholder. Otherwise the graph can tell its type and shape better.
};

struct Boundary {
  std::string signature;
  std::vector<Port> inputs, outputs;
};

// Applies --signature, --feed, --fetch and --const. Throws an Error that lists the choices if a name is
// wrong.
Boundary choose_boundary(const MetaGraph& graph, const ImportOptions& options);

}  // namespace ingot::tensorflow
