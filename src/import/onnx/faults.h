#pragma once

#include "import/import.h"
#include "import/onnx/call.h"

namespace ingot::onnx {

// Every failure met so far, with what caused it. Only those that reach an output are obstacles.
class Faults {
 public:
  Poison add(std::optional<Obstacle> obstacle, const Data& causes = {});
  std::optional<Poison> poison_in(const Data& data);
  // In the order in which they were met, without repeats.
  std::vector<Obstacle> behind(Poison poison) const;

 private:
  struct Fault {
    std::optional<Obstacle> obstacle;
    std::vector<int> causes;  // Earlier faults.
  };
  std::vector<Fault> faults_;
};

}  // namespace ingot::onnx
