// In a large batch each tile's inputs and outputs start in main memory, and the first kernel to touch them
// would wait. Fetching them all at once would wait as long. So they are listed in pieces, and the products of
// the tile before fetch one piece for each of their register tiles.
#pragma once

#include "codegen/dim_emitter.h"
#include "plan/program.h"

namespace ingot::codegen {

class NextTile {
 public:
  // The size of a queue of pieces.
  static const int64_t kQueueBytes;

  explicit NextTile(const plan::Program& program);

  bool is_fetched_by(const plan::Routine& routine) const { return &routine == routine_; }
  // Fills the queue for the tile that starts at the row `first`. `inputs` and `outputs` are those of net_run.
  void enqueue(VectorBuilder& builder, DimEmitter& dims, Pointer queue, Pointer inputs, Pointer outputs,
               const Vec& first) const;
  static void fetch_piece(VectorBuilder& builder, Pointer queue);

 private:
  struct Stream {
    bool is_input;
    int port;
    Dim row_bytes;
  };

  const plan::Program& program_;
  const plan::Routine* routine_ = nullptr;  // Null if fetching does not pay.
  std::vector<Stream> streams_;
  int64_t least_batch_ = 0;  // A smaller one is likely to be in the cache.
};

}  // namespace ingot::codegen
