#include "codegen/next_chunk.h"

namespace ingot::codegen {
namespace {

constexpr int64_t kPieceBytes = cpu::NextChunk::kPieceBytes;

}  // namespace

void enqueue_chunk(const cpu::NextChunk& next, const loops::Chunking& chunking, VectorBuilder& builder,
                   DimEmitter& dims, Pointer queue, Pointer inputs, Pointer outputs, const Vec& first) {
  const Vec batch = dims.emit(chunking.axis);
  const Vec rows = lesser(batch - first, dims.emit(chunking.rows));
  Vecs row_bytes;
  for (const cpu::NextChunk::Stream& stream : next.streams) row_bytes.push_back(dims.emit(stream.row_bytes));
  builder.store(queue, builder.integer(0));
  builder.when(greater(first, next.least_batch) < batch, [&] {
    Vec count = builder.integer(0);
    for (size_t i = 0; i < next.streams.size(); ++i) {
      const Pointer tensor =
          builder.load_pointer(next.streams[i].is_input ? inputs : outputs, next.streams[i].port);
      const Vec pieces = lesser((rows * row_bytes[i] + (kPieceBytes - 1)) / kPieceBytes,
                                cpu::NextChunk::kMostPieces - count);
      count = count + pieces;
      builder.loop(pieces, [&](const Vec& piece) {
        builder.store_pointer(builder.advance(queue, DType::I64, count - piece),
                              builder.advance(tensor, DType::U8, first * row_bytes[i] + piece * kPieceBytes));
      });
    }
    builder.store(queue, count);
  });
}

void fetch_piece(VectorBuilder& builder, Pointer queue) {
  const Vec count = builder.load(queue, DType::I64);
  builder.when(count > 0, [&] {
    builder.store(queue, count - 1);
    const Pointer piece = builder.load_pointer(builder.advance(queue, DType::I64, count), 0);
    for (int64_t offset = 0; offset < kPieceBytes; offset += kMachine.cache_line)
      builder.prefetch(builder.advance(piece, DType::U8, offset));
  });
}

}  // namespace ingot::codegen
