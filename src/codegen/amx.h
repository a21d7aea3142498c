// Intel's AMX multiplies 16 rows of up to 64 bytes by one panel of weights in a single instruction. The
// panels are those that the other levels read, so the weights are still stored once.
#pragma once

#include "codegen/dim_emitter.h"
#include "plan/kernel.h"

namespace ingot::codegen {

// Whether the kernel is a product of bytes with rows and depth enough to gain.
bool suits_amx(const plan::Kernel& kernel);

// The arguments are those of emit_kernel.
void emit_amx_kernel(const plan::Kernel& kernel, VectorBuilder& builder, DimEmitter& dims,
                     const std::vector<Pointer>& buffers, Pointer status, Pointer queue);

// Asks Linux to let this process use AMX's registers, and gives whether it does.
Vec request_amx(VectorBuilder& builder);

}  // namespace ingot::codegen
