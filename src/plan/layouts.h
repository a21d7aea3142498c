#pragma once

#include "plan/program.h"

namespace ingot::plan {

// Chooses which axis of each scratch tensor lies innermost. Channel-first layers thus come to fill their
// vectors with features, and narrow layers with positions or rows.
void choose_layouts(Routine& routine, const Weights& weights, const PlanOptions& options);

}  // namespace ingot::plan
