#pragma once

#include "import/tensorflow/stored_signatures.h"

namespace ingot::compat {

// These throw an Error that lists the choices. `tag_set` is separated by commas.
int graph_tagged(const std::vector<tensorflow::StoredGraph>& graphs, const std::string& tag_set);
const tensorflow::StoredSignature& signature_in(const tensorflow::StoredGraph& graph, const std::string& key);

}  // namespace ingot::compat
