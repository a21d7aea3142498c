#pragma once

#include <map>

#include "ir/graph.h"

namespace ingot {

// A loop whose number of steps follows from sizes alone.
struct CountedLoop {
  Dim count;
  std::map<int, Dim> counters;  // The carried values that go up by one in each step, with their first values.

  // The position of a counter that starts at zero.
  std::optional<int> step() const;
};

// Recognises conditions that are conjunctions of `counter < limit`.
std::optional<CountedLoop> as_counted(const Values& initial, const Region& body);

}  // namespace ingot
