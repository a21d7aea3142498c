#pragma once

#include "driver/compile.h"
#include "ir/evaluator.h"

namespace ingot {

// Calls compiled code through its C interface with every buffer against a page that faults, and with scratch
// and outputs full of NaN. `guard_after` chooses the end at which the page lies. The state starts afresh with
// seed 0. With several workers it calls net_run_parallel, and runs the tasks one by one from the last.
Evaluated call_guarded(const Compiled& compiled, const std::vector<Tensor>& inputs, bool guard_after,
                       size_t workers = 1);

}  // namespace ingot
