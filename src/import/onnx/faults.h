#pragma once

#include "import/faults.h"
#include "import/onnx/call.h"

namespace ingot::onnx {

// A FaultLog in terms of Poison.
class Faults {
 public:
  Poison add(std::optional<Obstacle> obstacle, const Data& causes = {}) {
    std::vector<int> faults;
    for (const Datum& cause : causes) {
      if (const auto* poison = std::get_if<Poison>(&cause)) faults.push_back(poison->fault);
    }
    return {log_.add(std::move(obstacle), std::move(faults))};
  }

  std::optional<Poison> poison_in(const Data& data) {
    const auto is_poison = [](const Datum& datum) { return std::holds_alternative<Poison>(datum); };
    return std::ranges::any_of(data, is_poison) ? std::optional(add({}, data)) : std::nullopt;
  }

  std::vector<Obstacle> behind(Poison poison) const { return log_.behind({poison.fault}); }

 private:
  FaultLog log_;
};

}  // namespace ingot::onnx
