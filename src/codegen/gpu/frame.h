#pragma once

#include "codegen/dim_emitter.h"
#include "codegen/gpu/device_module.h"
#include "schedule/gpu/plan.h"

namespace ingot::codegen {

// What the phases of a part share while they are emitted.
struct BlockFrame {
  struct Memory {
    Pointer base;           // Many buffers have the same, so that it takes few registers.
    Dim offset;             // In bytes.
    int64_t alignment = 1;  // In bytes.
    bool is_constant = false;
  };

  VectorBuilder& builder;
  DimEmitter& dims;
  const gpu::Part& part;
  int threads;
  Dim block;  // Its number within the part.
  Vec thread_in_block;
  std::map<int, Memory> buffers;
  Memory workspace;
  // Takes the int32 number of a check that has failed, and its row.
  std::function<void(const Vec&, const Vec&)> report;

  Dim thread() const { return dims.bind_index(thread_in_block, threads); }
  Pointer address(const Memory& memory, DType dtype, const Dim& element) const {
    return dims.address(memory.base, dtype, floor_div(memory.offset, size_of(dtype)) + element);
  }
  // The same value as a variable, so that what depends on it is computed here and no earlier.
  Dim bound(const Dim& value, const Dim& extent) const {
    return value.is_constant() ? value : dims.bind_index(dims.emit(value), extent);
  }
  // Whether none of these is negative.
  Vec all_hold(const Shape& slacks) const;
  void when(const Vec& condition, const std::function<void()>& body) const { dims.when(condition, body); }
  Vecs unless_else(const Vec& condition, const std::function<Vecs()>& body, const Vecs& otherwise) const;
  // Gives each thread of the part its numbers among `wanted`, and some beyond, in rounds that a block goes
  // through together.
  void for_each_round(const Dim& wanted, int first_thread, const std::function<void(const Dim&)>& body) const;
};

void emit_thread_nest(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling);
void emit_staged_product(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling);
void emit_ranking(const BlockFrame& frame, const loops::Selection& selection, const gpu::Tiling& tiling);
void emit_forest_tiles(const BlockFrame& frame, const loops::Walk& walk, const gpu::Tiling& tiling);

}  // namespace ingot::codegen
