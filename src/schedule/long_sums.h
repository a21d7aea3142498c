#pragma once

#include "loops/kernel.h"

// A running sum rounds at its own size, so a long one is taken in blocks. Under --reproducible every back end
// must end them at the same terms.
namespace ingot {

inline bool sums_floats(const loops::Kernel& kernel) {
  return kernel.reduction && kernel.reduction->op == ScalarOp::Add && is_float(kernel.term().dtype) &&
         kernel.mode == loops::Kernel::Mode::Plain && kernel.parallel < kernel.loop_count();
}

// Whether each step rounds once, even on a CPU that has no instruction for it.
inline bool always_fuses(const loops::Kernel& kernel, bool reproducible) {
  return reproducible && kernel.is_contraction() && kernel.term().dtype == DType::F32;
}

// The additions that one total takes in a block. A product's tile has many totals to move, and other
// runtimes' matrix kernels take blocks of this size too.
inline int64_t steps_in_block(const loops::Kernel& kernel) { return kernel.is_contraction() ? 256 : 64; }

inline bool needs_blocks(int64_t most_steps, int64_t block) { return most_steps > 2 * block; }

// The type in which the blocks' totals are added up.
inline DType outer_type(DType dtype, int64_t most_steps, int64_t block) {
  constexpr int64_t kMostNarrowBlocks = 32;
  return most_steps > kMostNarrowBlocks * block ? DType::F64 : dtype;
}

}  // namespace ingot
