#pragma once

#include "import/tensorflow/session.h"

namespace ingot::tensorflow {

// The ops of TF1's control flow, which the interpreter deals with itself.
inline constexpr std::array<std::string_view, 7> kRoutingOps{
    "Enter", "Exit", "LoopCond", "Merge", "NextIteration", "RefSwitch", "Switch"};

// Lowers the nodes that the scope's function needs for its results, for the nodes `effects`, and for the
// session's fetches. A node that cannot be lowered gives poison. Throws an Error if the graph is malformed.
Data run_function(Session& session, const Scope& scope, const Data& arguments,
                  const std::vector<int>& effects);

}  // namespace ingot::tensorflow
