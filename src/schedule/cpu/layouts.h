#pragma once

#include "schedule/cpu/plan.h"

namespace ingot::cpu {

// Chooses which axis of each scratch tensor lies innermost. Channel-first layers thus come to fill their
// vectors with features, and narrow layers with positions or rows.
void choose_layouts(Routine& routine, const Weights& weights, const PlanOptions& options);

}  // namespace ingot::cpu
