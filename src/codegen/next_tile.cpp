#include "codegen/next_tile.h"

namespace ingot::codegen {
namespace {

// About as many lines as a core can have on their way.
constexpr int64_t kPieceBytes = 16 * plan::kCacheLine;
// More would push the weights out of the cache.
constexpr int64_t kMostPieces = 128;

}  // namespace

// A count, and then the pieces' addresses.
const int64_t NextTile::kQueueBytes = (1 + kMostPieces) * size_of(DType::I64);

NextTile::NextTile(const plan::Program& program) : program_(program) {
  if (!program.tiling || !program.tiling->full) return;
  const plan::Routine& routine = *program.tiling->full;
  double row_bytes = 0;
  for (const int number : plan::buffers_in(routine.steps)) {
    const plan::Buffer& buffer = routine.buffers[number];
    const bool is_input = buffer.kind == plan::Buffer::Kind::Input;
    if (!is_input && buffer.kind != plan::Buffer::Kind::Output) continue;
    const Type& type = (is_input ? program.inputs : program.outputs)[buffer.port].type;
    if (type.rank() == 0 || type.shape[0] != program.tiling->axis) continue;
    streams_.push_back({is_input, buffer.port, product(type.shape, 1) * size_of(type.dtype)});
    row_bytes += static_cast<double>(plan::estimate(streams_.back().row_bytes));
  }
  if (row_bytes < 1 || row_bytes * static_cast<double>(program.tiling->rows) > kMostPieces * kPieceBytes)
    return;
  // The queue is emptied from its end, and the inputs are needed first.
  std::ranges::reverse(streams_);
  routine_ = &routine;
  least_batch_ = static_cast<int64_t>(plan::kNearCacheBytes / row_bytes);
}

void NextTile::enqueue(VectorBuilder& builder, DimEmitter& dims, Pointer queue, Pointer inputs,
                       Pointer outputs, const Vec& first) const {
  const Vec batch = dims.emit(program_.tiling->axis);
  const Vec rows = lesser(batch - first, program_.tiling->rows);
  Vecs row_bytes;
  for (const Stream& stream : streams_) row_bytes.push_back(dims.emit(stream.row_bytes));
  builder.store(queue, builder.integer(0));
  builder.when(greater(first, least_batch_) < batch, [&] {
    Vec count = builder.integer(0);
    for (size_t i = 0; i < streams_.size(); ++i) {
      const Pointer tensor = builder.load_pointer(streams_[i].is_input ? inputs : outputs, streams_[i].port);
      const Vec pieces = lesser((rows * row_bytes[i] + (kPieceBytes - 1)) / kPieceBytes, kMostPieces - count);
      count = count + pieces;
      builder.loop(pieces, [&](const Vec& piece) {
        builder.store_pointer(builder.advance(queue, DType::I64, count - piece),
                              builder.advance(tensor, DType::U8, first * row_bytes[i] + piece * kPieceBytes));
      });
    }
    builder.store(queue, count);
  });
}

void NextTile::fetch_piece(VectorBuilder& builder, Pointer queue) {
  const Vec count = builder.load(queue, DType::I64);
  builder.when(count > 0, [&] {
    builder.store(queue, count - 1);
    const Pointer piece = builder.load_pointer(builder.advance(queue, DType::I64, count), 0);
    for (int64_t offset = 0; offset < kPieceBytes; offset += plan::kCacheLine)
      builder.prefetch(builder.advance(piece, DType::U8, offset));
  });
}

}  // namespace ingot::codegen
