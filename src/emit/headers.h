#pragma once

#include "plan/program.h"

namespace ingot {

// The text of net.h. `fingerprint` is that of the object.
std::string make_c_header(const plan::Program& program, const std::string& name,
                          const std::string& fingerprint);
// The text of net.hpp.
std::string make_cpp_header(const plan::Program& program, const std::string& name,
                            const std::string& fingerprint);

}  // namespace ingot
