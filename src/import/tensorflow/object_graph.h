#pragma once

#include "import/tensorflow/checkpoint.h"

namespace ingot::tensorflow {

// A model saved with experimental_skip_saver has no nodes that restore it. This adds them, finding the key of
// each variable and table through the graph of Python objects, as tf.saved_model.load does.
void add_restore_op(MetaGraph& graph, const Checkpoint& checkpoint);

}  // namespace ingot::tensorflow
