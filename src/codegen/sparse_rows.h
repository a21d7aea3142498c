#pragma once

#include "codegen/dim_emitter.h"
#include "schedule/cpu/sparse_rows.h"

namespace ingot::codegen {

// Emits the nest, and `dense` for the calls in which a sample of the inputs has too few zeros.
void emit_sparse_rows(const cpu::SparseRows& nest, VectorBuilder& builder, DimEmitter& dims,
                      const std::vector<Pointer>& buffers, const std::function<void()>& dense);

}  // namespace ingot::codegen
