#pragma once

#include "codegen/dim_emitter.h"
#include "schedule/cpu/schedule.h"

namespace ingot::codegen {

// Emit the body of one step. Its buffers are numbered as in `buffers`, and `dims` knows its run-time axes.
// `queue` is that of next_chunk.h, if the kernel is to fetch from it.
void emit_nest(const cpu::Nest& nest, VectorBuilder& builder, DimEmitter& dims,
               const std::vector<Pointer>& buffers, Pointer status, Pointer queue);
void emit_selection(const loops::Selection& selection, VectorBuilder& builder, DimEmitter& dims,
                    const std::vector<Pointer>& buffers);

}  // namespace ingot::codegen
