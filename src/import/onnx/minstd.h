#pragma once

#include "ir/ops.h"

namespace ingot::onnx {

// The numbers that ONNX Runtime draws on Linux: those of std::minstd_rand0, through the distributions of
// libstdc++. The engine only multiplies, so every element jumps straight to its own place in the stream.
class Minstd {
 public:
  // Any uint64 scalar, such as the state() of an earlier engine.
  explicit Minstd(Value seed);

  // Never 0.
  Value state() const { return state_; }

  // These take float32 or float64, and advance the state. Uniform numbers are in [0, 1).
  Value uniform(const Type& type);
  Value normal(const Type& type);

 private:
  // The state after 0, 1, ..., count steps.
  Value states(const Dim& count) const;

  Value state_;
};

}  // namespace ingot::onnx
