#pragma once

#include "codegen/cpu.h"
#include "plan/program.h"

namespace ingot {

// The text of net.json.
std::string make_manifest(const plan::Program& program, const std::string& name, const Target& target,
                          bool reproducible, const std::vector<bool>& inputs_in_use);

// A port's shape as the manifest shows it: each size a number, an axis, or the name given to a derived size.
Shape named_shape(const plan::Program& program, const plan::Port& port);

}  // namespace ingot
