#pragma once

#include "codegen/dim_emitter.h"
#include "schedule/cpu/next_chunk.h"

// The queue of pieces that cpu::NextChunk describes: a count, and then their addresses.
namespace ingot::codegen {

inline constexpr int64_t kQueueBytes = (1 + cpu::NextChunk::kMostPieces) * size_of(DType::I64);

// Fills the queue for the chunk that starts at the row `first`. `inputs` and `outputs` are those of net_run.
void enqueue_chunk(const cpu::NextChunk& next, const loops::Chunking& chunking, VectorBuilder& builder,
                   DimEmitter& dims, Pointer queue, Pointer inputs, Pointer outputs, const Vec& first);

// Takes the queue's last piece, if it has one.
void fetch_piece(VectorBuilder& builder, Pointer queue);

}  // namespace ingot::codegen
