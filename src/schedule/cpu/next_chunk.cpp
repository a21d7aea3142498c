#include "schedule/cpu/next_chunk.h"

namespace ingot::cpu {

std::optional<NextChunk> plan_next_chunk(const Program& program) {
  if (!program.chunking || !program.chunking->full) return std::nullopt;
  const Routine& routine = *program.chunking->full;
  NextChunk next;
  double row_bytes = 0;
  for (const int number : buffers_in(routine.steps)) {
    const Buffer& buffer = routine.buffers[number];
    const bool is_input = buffer.kind == Buffer::Kind::Input;
    if (!is_input && buffer.kind != Buffer::Kind::Output) continue;
    const Type& type = (is_input ? program.inputs : program.outputs)[buffer.port].type;
    if (type.rank() == 0 || type.shape[0] != program.chunking->axis) continue;
    next.streams.push_back({is_input, buffer.port, product(type.shape, 1) * size_of(type.dtype)});
    row_bytes += static_cast<double>(estimate(next.streams.back().row_bytes));
  }
  if (row_bytes < 1 || row_bytes * static_cast<double>(estimate(program.chunking->rows)) >
                           NextChunk::kMostPieces * NextChunk::kPieceBytes)
    return std::nullopt;
  std::ranges::reverse(next.streams);
  next.least_batch = static_cast<int64_t>(kMachine.near_bytes() / row_bytes);
  return next;
}

}  // namespace ingot::cpu
