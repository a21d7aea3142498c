#pragma once

#include <span>

#include "ir/evaluator.h"
#include "loops/program.h"

namespace ingot::loops {

// The memory of a program whose buffers have their offsets.
struct Placement {
  std::span<const std::byte> weights;
  int64_t scratch_bytes;
};

// Runs a program position by position, with the evaluator's arithmetic. It is slow and plain, so that it can
// tell whether a wrong result comes from the loops or from their code. An access outside its buffer throws an
// InternalError.
Evaluated interpret(const Program& program, const AxisSizes& sizes, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& variables, const std::optional<Placement>& placement = {});

}  // namespace ingot::loops
