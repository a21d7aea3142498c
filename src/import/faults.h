#pragma once

#include "import/import.h"

namespace ingot {

// Every failure that an import has met, with what caused it. Only those that reach an output are obstacles.
class FaultLog {
 public:
  // Returns the new fault's number. The causes are earlier ones.
  int add(std::optional<Obstacle> obstacle, std::vector<int> causes);
  // In the order in which they were met, without repeats.
  std::vector<Obstacle> behind(const std::vector<int>& roots) const;

 private:
  struct Fault {
    std::optional<Obstacle> obstacle;
    std::vector<int> causes;
  };
  std::vector<Fault> faults_;
};

}  // namespace ingot
