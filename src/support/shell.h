#pragma once

#include <string>

namespace ingot {

// One word of a command that a user or a build may run, whatever the text holds.
std::string quoted_for_shell(const std::string& text);

}  // namespace ingot
