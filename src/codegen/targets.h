#pragma once

#include "target/cpu.h"

// From LLVM's names for systems and processors to Ingot's levels.
namespace ingot {

// Reads --target and --cpu. No triple means the host's, and no names mean all its levels.
Target make_target(const std::string& triple, const std::vector<std::string>& cpu_names);

// The best level that a processor has, given LLVM's name for it and changes such as "+avx2,-fma".
Target target_for_processor(const std::string& triple, const std::string& processor,
                            const std::string& features);

// The levels that this machine can execute, the most capable last.
std::vector<const Cpu*> host_cpus();

}  // namespace ingot
