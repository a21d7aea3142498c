#pragma once

#include <string>

namespace ingot::report {

// Text that stays text in an HTML element, in a quoted attribute, and in a quoted string of Graphviz's.
std::string escaped(const std::string& text);

std::string in_bytes(int64_t bytes);
std::string in_time(double microseconds);

}  // namespace ingot::report
