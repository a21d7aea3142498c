#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace ingot {

// Adds the nodes of a region to the current Builder once more, with some values replaced.
class Replay {
 public:
  // Given a node and its new operands, returns what replaces it, or no value to keep it.
  using Edit = std::function<Value(const Node&, const Values&)>;

  virtual ~Replay() = default;

  virtual void bind(Value old, Value copy) { copies_[old] = copy; }
  Value copy_of(Value value) const;
  Values copies_of(const Values& values) const;

  // Returns the region's results. Its parameters must be bound; other bound nodes are skipped.
  Values run(const Region& region, const Edit& edit = {});
  void add(const Node& node, const Edit& edit = {});

 protected:
  void add_nodes(const Region& region, const Edit& edit);

  // What stands for a value from around the region. It can be itself only in the Builder that made it.
  virtual Value unbound(Value value) const { return value; }
  // What is not needed is left out, even of what a branch gives or a loop carries.
  virtual bool is_needed(Value /*value*/) const { return true; }
  virtual Values add_loop(const Node& node, const Values& initial, const Region& body);

 private:
  void add_control(const Node& node, const Edit& edit);

  std::unordered_map<Value, Value, ValueHash> copies_;
};

// Stands for the running of a branch or a loop, which a Check inside it needs even if no result is needed.
inline Value running_of(const Node& control) { return {&control, -1}; }

}  // namespace ingot
