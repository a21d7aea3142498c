#pragma once

#include "schedule/cpu/plan.h"

// What a contraction's code can gain from knowing of its constants and of the kernels around it.
namespace ingot::cpu {

// Sets Kernel::sparse where one row of rectified inputs meets finite weights.
void mark_sparse_inputs(Routine& routine);

// Makes a small constant that is added to the total its starting value instead.
void start_from_bias(Kernel& kernel, const Routine& routine);

// Sets Vectors::far_weights, if the program outgrows the second-level cache.
void mark_far_weights(const Routine& routine, const Dim& scratch_bytes, Plan& plan);

}  // namespace ingot::cpu
