#pragma once

#include <map>

#include "import/onnx/call.h"

namespace ingot::onnx {

// What random ops keep from one draw to the next: uint64 [seed, words...]. As in ONNX Runtime each node has a
// generator of its own, which is one word that starts as 0.
class RandomState {
 public:
  // Thrown by slot_of() if there is no state.
  struct Missing {};

  RandomState() = default;
  // Adds a parameter to the graph.
  explicit RandomState(int64_t nodes);

  int64_t slot_of(const NodePath& node);
  Value seed() const { return word(0); }
  Value word(int64_t slot) const { return take(words_, 0, slot); }
  void set_word(int64_t slot, Value word);

  // For those who carry the state through a graph or a region. It is no value at all, or one.
  size_t width() const { return words_ ? 1 : 0; }
  std::vector<Variable> variables() const;
  Data appended_to(Data data) const;
  // Makes the datum at `position` the current state, and gives the others.
  Data taken_from(Data data, size_t position);

 private:
  Value words_;
  std::map<NodePath, int64_t> slots_;
};

}  // namespace ingot::onnx
