// A causal mask hides the later keys from each query. They get the weight 0, so a strip of queries can stop
// at the last key that it sees. That holds unless a score is as large as the mask, or a value is not finite.
#pragma once

#include "schedule/cpu/vector_kernel.h"

namespace ingot::cpu {

class CausalMask {
 public:
  // Of the kernels of attention, before they are cut. Empty unless they only take a softmax of masked scores.
  static std::optional<CausalMask> of(const Steps& attention);

  // Shortens the loops over keys in the strips of queries that end `strips`. Gives the steps that test the
  // inputs, and then that one.
  Steps skip_hidden_keys(Strips strips, Routine& routine) const;

 private:
  friend class MaskFinder;

  Kernel guard(int flag, const std::array<int, 3>& greatest) const;

  Kernel scores_, results_;
  std::vector<std::string> key_loops_;  // By kernel; empty if it has none.
  std::set<int> buffers_;               // With an element for each key.
  Dim offset_;                          // A query sees the keys up to its own position and so many more.
  double greatest_product_ = 0;         // Of a query's and a key's elements, with which the mask still hides.
};

}  // namespace ingot::cpu
