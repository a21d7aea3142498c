#pragma once

#include "loops/program.h"

// How the headers spell a model's tensors and axes.
namespace ingot {

std::vector<std::string> port_identifiers(const std::vector<loops::Port>& ports);
std::vector<std::string> axis_identifiers(const loops::Program& program);

// One line for each port, from a pattern that may use {id}, {type} and {about}.
std::string port_lines(const loops::Program& program, const std::vector<loops::Port>& ports,
                       const std::string& pattern);

}  // namespace ingot
