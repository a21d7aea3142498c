#pragma once

#include "codegen/dim_emitter.h"
#include "schedule/cpu/vector_kernel.h"

namespace ingot::codegen {

// The positions of one loop that the current tile covers: `count` vectors from `origin` on.
struct Block {
  Dim origin;
  int count = 1;
  int stride = 1;  // From one vector to the next.
  Lanes whole;
  Lanes last;
};

// One element or vector of a tile: its number within each loop's block.
using Cell = std::vector<int>;

// Emits a kernel's expressions for the cells of a tile. A value is emitted once for all the cells that share
// it, which is where a matrix kernel's reuse of registers comes from.
class TileEvaluator {
 public:
  TileEvaluator(const cpu::VectorKernel& kernel, DimEmitter& dims, VectorBuilder& builder,
                std::vector<Pointer> buffers, Pointer status, bool calls_maths = false);

  Block& block(int loop) { return blocks_[loop]; }
  // The cells of the tile along the given loops, the vector loop fastest.
  std::vector<Cell> cells(loops::LoopSet loops, const Cell& base) const;
  const Lanes& lanes_at(const Cell& cell) const;
  loops::LoopSet dependence(int expr) const { return dependences_[expr]; }

  Vec value(int expr, const Cell& cell);
  // As value(), but as a vector of `lanes`.
  Vec wide_value(int expr, const Cell& cell, int lanes);
  // Where a load finds the first lane of the cell.
  Pointer address(int expr, const Cell& cell);
  // The element that a load gives the cell, and those after it in memory.
  Vec load_run(int expr, const Cell& cell, const Lanes& lanes);
  // Emits the loads of the epilogue that do not depend on the given loops, so that these need not repeat
  // them.
  void load_ahead_of(loops::LoopSet loops);
  void set_total(const Cell& cell, const Vec& total);
  // Emits the cells' maths functions for up to `most_vectors` at a time. One alone would wait on its own
  // latency.
  void interleave_maths(const std::vector<Cell>& cells, int most_vectors);
  void store(const Cell& cell);

  // Values emitted inside `body` are forgotten after it.
  void scope(const std::function<void()>& body);
  // Forgets the values that depend on a loop whose block has changed.
  void forget(int loop);

 private:
  using Key = std::pair<int, Cell>;

  Key key_of(int expr, Cell cell) const;
  Dim position(const Dim& index, const Cell& cell);
  Vec compute(int expr, const Cell& cell);
  Vec apply(const loops::Expr& expr, const Cell& cell);
  Vec index_vector(const Dim& index, const Lanes& lanes, DType dtype);
  Vec load(int number, const Cell& cell);
  bool load_block(int number, Cell cell);
  void store(const loops::Kernel::Store& store, const Cell& cell);
  void apply_together(ScalarOp op, const std::vector<std::pair<Key, Vec>>& operands);
  std::optional<Dim> lane_stride(const Dim& address) const;

  const cpu::VectorKernel& kernel_;
  DimEmitter& dims_;
  VectorBuilder& builder_;
  std::vector<Pointer> buffers_;
  Pointer status_;
  std::vector<loops::LoopSet> dependences_;
  std::vector<int> users_;
  bool calls_maths_;
  std::vector<Block> blocks_;
  std::map<Key, Vec> values_;
  std::map<std::pair<llvm::Value*, int>, Vec> broadcasts_;
  std::map<std::pair<llvm::Value*, std::string>, Dim> lookups_;
  std::vector<std::string> vector_lookups_;
};

}  // namespace ingot::codegen
