#pragma once

#include <string>

namespace ingot::report {

// Valid UTF-8, with control characters spelt out.
std::string legible(const std::string& text);

// Text that stays text in an HTML element, in a quoted attribute, and in a quoted string of Graphviz's.
std::string escaped(const std::string& text);

std::string in_bytes(int64_t bytes);
std::string in_time(double microseconds);

}  // namespace ingot::report
