#pragma once

#include "ir/dim.h"
#include "support/error.h"

// Messages that name the flags which fix a size.
namespace ingot {

// The flag with a placeholder for the size.
std::string dim_flag(const std::string& axis);

// An Error that states the problem, and asks for --dim on each axis of the sizes.
Error ask_for_sizes(const std::string& problem, const std::vector<Dim>& sizes);

// Likewise for two sizes that must be equal. It gives the axis's size if only one will do, and asks for
// nothing if none will.
Error ask_for_equal_sizes(const std::string& problem, const Dim& a, const Dim& b);

}  // namespace ingot
