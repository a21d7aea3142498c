#pragma once

#include "ir/graph.h"

// One op done for many instances at once, along a new leading axis.
namespace ingot {

struct Stackable {
  Value value;
  bool stacked;  // If not, all the instances share the value, which lacks the leading axis.
};

// Whether apply_stacked takes this kind of node.
bool can_stack(const Node& node);

// The node's op on other operands, of which at least one is stacked.
Value apply_stacked(const Node& node, const std::vector<Stackable>& operands, const Dim& count);

}  // namespace ingot
