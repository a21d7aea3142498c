#pragma once

#include "ir/limits.h"
#include "support/error.h"

namespace ingot {

// Counts a loop in `depth` while it lives. A body is lowered several times, so depth multiplies the work.
class LoopNesting {
 public:
  explicit LoopNesting(int& depth) : depth_(depth) {
    require(depth_ < limits::kLoopDepth, "loops are nested more than {} deep", limits::kLoopDepth);
    ++depth_;
  }
  LoopNesting(const LoopNesting&) = delete;
  LoopNesting& operator=(const LoopNesting&) = delete;
  ~LoopNesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace ingot
