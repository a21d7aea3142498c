#pragma once

#include "codegen/dim_emitter.h"
#include "plan/program.h"

namespace ingot::codegen {

// Emit the body of one step. Its buffers are numbered as in `buffers`, and `dims` knows its run-time axes.
// `queue` is that of NextTile, if the kernel is to fetch from it.
void emit_kernel(const plan::Kernel& kernel, VectorBuilder& builder, DimEmitter& dims,
                 const std::vector<Pointer>& buffers, Pointer status, Pointer queue = {});
void emit_selection(const plan::Selection& selection, VectorBuilder& builder, DimEmitter& dims,
                    const std::vector<Pointer>& buffers);

}  // namespace ingot::codegen
