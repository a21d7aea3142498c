#pragma once

#include <unordered_map>

#include "ir/graph.h"
#include "ir/range.h"

namespace ingot {

// Finds bounds on all the elements of an integer tensor. They need not hold for sizes that make it empty.
class RangeFinder {
 public:
  KnownRange of(Value value, int depth = 0);
  // Whether every element is in [0, extent).
  bool within(Value value, const Dim& extent);

 private:
  KnownRange work_out(Value value, int depth);

  std::unordered_map<Value, KnownRange, ValueHash> known_;
};

}  // namespace ingot
