#pragma once

#include "codegen/dim_emitter.h"
#include "schedule/cpu/amx.h"

namespace ingot::codegen {

// The arguments are those of the emit_nest in kernel.h.
void emit_nest(const cpu::AmxNest& nest, VectorBuilder& builder, DimEmitter& dims,
               const std::vector<Pointer>& buffers, Pointer status, Pointer queue);

// Asks Linux to let this process use AMX's registers, and gives whether it does.
Vec request_amx(VectorBuilder& builder);

}  // namespace ingot::codegen
