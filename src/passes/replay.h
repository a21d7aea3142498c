#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace ingot {

// Adds the nodes of a region to the current Builder once more, with some values replaced. The region must
// come from the same Builder, so that the values around it stand for themselves.
class Replay {
 public:
  // Given a node and its new operands, returns what replaces it, or no value to keep it.
  using Edit = std::function<Value(const Node&, const Values&)>;

  void bind(Value old, Value replacement) { copies_[old] = replacement; }
  Value copy_of(Value value) const;
  Values copies_of(const Values& values) const;

  // Returns the region's results. Its parameters must be bound; other bound nodes are skipped.
  Values run(const Region& region, const Edit& edit = {});
  void add(const Node& node, const Edit& edit = {});

 private:
  std::unordered_map<Value, Value, ValueHash> copies_;
};

}  // namespace ingot
