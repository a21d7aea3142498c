#pragma once

#include <chrono>

#include "training/compiler.h"

namespace ingot::training {

// The limits of a run, in minutes, in compiles or in both.
class Budget {
 public:
  explicit Budget(const TrainingOptions& options);

  bool has_a_clock() const { return seconds_.has_value(); }
  double seconds_spent() const;
  // From 0 to 1.
  double share_spent(const Compiler& compiler) const;
  // How often a part can still be compiled, if `reserved` must be compiled once and some seconds are needed.
  double builds_left(const Compiler& compiler, const Part& part, const Part& reserved,
                     double reserved_seconds) const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<double> seconds_, compiles_;
};

}  // namespace ingot::training
