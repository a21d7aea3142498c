#pragma once

#include "plan/program.h"

namespace ingot {

// The text of net.h.
std::string make_c_header(const plan::Program& program, const std::string& name);
// The text of net.hpp.
std::string make_cpp_header(const plan::Program& program, const std::string& name);

}  // namespace ingot
