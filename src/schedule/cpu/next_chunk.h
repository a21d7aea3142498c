// In a large batch each chunk's inputs and outputs start in main memory, and the first kernel to touch them
// would wait. Fetching them all at once would wait as long. So they are listed in pieces, and the products of
// the chunk before fetch one piece for each of their tiles.
#pragma once

#include "schedule/cpu/vector_kernel.h"

namespace ingot::cpu {

struct NextChunk {
  static constexpr int64_t kPieceBytes = kMachine.lines_in_flight * kMachine.cache_line;
  static constexpr int64_t kMostPieces = 128;  // More would push the weights out of the cache.

  struct Stream {
    bool is_input;
    int port;
    Dim row_bytes;
  };

  std::vector<Stream> streams;  // The one that is needed first comes last.
  int64_t least_batch = 0;      // A smaller one is likely to be in the cache.
};

// What the routine for full chunks should fetch, if that pays.
std::optional<NextChunk> plan_next_chunk(const Program& program);

}  // namespace ingot::cpu
