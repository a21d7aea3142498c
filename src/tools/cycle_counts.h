#pragma once

#include "tools/runner.h"

namespace ingot {

// The best of the target's levels that this machine has.
const Cpu* level_that_runs(const Target& target);

// A copy of a model's code for that level, which counts the cycles of each step on one thread.
class CycleCounts {
 public:
  CycleCounts(Graph graph, CompileOptions options, const std::vector<Tensor>& inputs);

  const Compiled& compiled() const { return compiled_; }
  const void* record() const { return call_.record(); }
  // Null for a step that is no function of the schedule.
  const cpu::Function* function_of(size_t step) const;

  // Makes one more call.
  void sample();
  void forget() { std::ranges::fill(least_, INT64_MAX); }

  // The least of the calls so far, for a place in Compiled::counted.
  int64_t cycles(size_t step) const { return least_[2 * step]; }
  int64_t calls(size_t step) const { return least_[2 * step + 1]; }
  double all_cycles() const;

 private:
  Compiled compiled_;
  Runner runner_;
  Runner::Call call_;
  std::vector<int64_t> least_;
};

}  // namespace ingot
