#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace ingot {

// Bounds on all the elements of an integer tensor. They need not hold for sizes that make it empty.
struct Range {
  Dim low, high;
};

class RangeFinder {
 public:
  std::optional<Range> of(Value value, int depth = 0);
  // Whether every element is in [0, extent).
  bool within(Value value, const Dim& extent);

 private:
  std::optional<Range> work_out(Value value, int depth);

  std::unordered_map<Value, std::optional<Range>, ValueHash> known_;
};

}  // namespace ingot
