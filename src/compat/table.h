#pragma once

#include "compat/tools.h"

namespace ingot::compat {

// The styles of Python's `tabulate` that format_table has.
Words table_styles();

// The first row is the heading. Cells are ASCII, and aligned left.
std::string format_table(const std::vector<Words>& rows, const std::string& style);

}  // namespace ingot::compat
