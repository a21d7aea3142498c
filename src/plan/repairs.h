#pragma once

#include "ir/graph.h"
#include "plan/kernel.h"

// A repair is select(abs(a) < infinity, b, product). It seldom needs the product, so a tile works that out
// only if one of its elements does.
namespace ingot::plan {

bool is_repair(Value value);

// The select, if the kernel's total serves only a repair, and otherwise null.
const Expr* repair_in(const Kernel& kernel);

}  // namespace ingot::plan
