#pragma once

#include "ir/graph.h"
#include "loops/kernel.h"

// A repair is select(abs(a) < infinity, b, product). It seldom needs the product, so a back end may work that
// out only where an element does.
namespace ingot::loops {

bool is_repair(Value value);

// The select, if the kernel's total serves only a repair, and otherwise null.
const Expr* repair_in(const Kernel& kernel);

}  // namespace ingot::loops
