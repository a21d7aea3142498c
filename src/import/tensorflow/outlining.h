#pragma once

#include "import/tensorflow/session.h"

// These add to the session's Outline.
namespace ingot::tensorflow {

// What is fed in a scope, and how its arguments and results join it to its caller.
void outline_boundary(Session& session, const Scope& scope, const std::map<Edge, Datum>& fed);

void outline_node(Session& session, const Scope& scope, const SourceNode& node);

}  // namespace ingot::tensorflow
