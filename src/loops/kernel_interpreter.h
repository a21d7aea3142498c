#pragma once

#include <span>

#include "loops/kernel.h"

namespace ingot::loops {

// Runs one kernel on the memory of its routine's buffers. Returns the least number of a check that failed,
// or kNoFailure.
int32_t interpret(const Kernel& kernel, const AxisSizes& sizes,
                  const std::vector<std::span<std::byte>>& buffers);

}  // namespace ingot::loops
