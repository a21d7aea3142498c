#pragma once

#include <string>
#include <vector>

namespace ingot::training {

// The change in size from LLVM's heuristic, on the modules that were in training at the time.
struct LearningCurve {
  struct Point {
    size_t compiles;
    double change;
  };
  std::vector<Point> search, policy;

  std::string as_text() const;
  std::string as_svg() const;
};

}  // namespace ingot::training
