#pragma once

#include "codegen/module.h"
#include "schedule/gpu/plan.h"

namespace ingot::codegen {

// Adds the kernels' text, their weights and the functions that choose their launches.
void generate_cuda_host(Module& module, const gpu::Plan& plan, const std::string& ptx,
                        const std::string& name, const Cpu& cpu);

}  // namespace ingot::codegen
