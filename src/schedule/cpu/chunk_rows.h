#pragma once

#include "schedule/cpu/vector_kernel.h"

namespace ingot::cpu {

// How many rows of a batch should go through the network together, judging by the routine for one.
Dim choose_chunk_rows(Routine single);

}  // namespace ingot::cpu
