#pragma once

#include "import/tensorflow/session.h"

namespace ingot::tensorflow {

// Model::lower for one graph. The checkpoint is null if it has none.
Imported lower_graph(const MetaGraph& graph, const Checkpoint* checkpoint, const ImportOptions& options,
                     InputDeclarer& declarer);

}  // namespace ingot::tensorflow
