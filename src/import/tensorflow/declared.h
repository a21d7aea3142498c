#pragma once

#include "import/tensorflow/source.h"

// What a node's attributes tell about its outputs. This serves tensors that are fed and cannot be computed.
namespace ingot::tensorflow {

// The code is 0 if they do not tell.
ElementType declared_type(const SourceNode& node, int output);
DeclaredShape declared_shape(const SourceNode& node, int output);

bool is_placeholder(const SourceNode& node);

}  // namespace ingot::tensorflow
