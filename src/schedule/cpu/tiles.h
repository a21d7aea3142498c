#pragma once

#include <climits>

#include "schedule/cpu/segments.h"

namespace ingot::cpu {

// How a contraction fetches its next column of weights ahead. All is counted in weights.
struct Prefetch {
  Dim distance;   // From one column to the next, or 0 while there are too few rows.
  Shape shares;   // By loop: among how many positions it divides its part of that, or 0.
  int lines = 0;  // In each round of the innermost loop.
};

// How the rows that a kernel looks up in a large table are fetched ahead.
struct RowFetch {
  static constexpr int kStepsAhead = 16;
  int load, loop;  // Each step of the loop looks up another row.
  int64_t bytes;
};

// How a long sum is cut up. See codegen/block_sums.h.
struct Blocks {
  int loop = -1;             // Along which they end, or -1 if the sum is one block.
  int64_t trips = 0;         // Of that loop, in a block.
  DType dtype = DType::F32;  // In which blocks are added up.
};

// How one CPU runs a kernel's loops. A tile is the block of positions that the innermost code holds in
// registers.
struct Tiles {
  int lanes = 1;
  std::vector<int> order;   // Of the loops, outermost first; the reduction's come last.
  std::vector<int> unroll;  // By loop: the positions in a tile, counted in vectors for the vector loop.
  std::vector<std::vector<Segment>> segments;  // By loop.
  int shared_loops = 0;                        // The first of `order`, whose tiles are dealt out to threads.
  int chains = 1;        // Partial totals for each result, which hide the latency of a small tile.
  int most_doubled = 0;  // A leftover tile with up to so many results takes two chains.
  int interleaved = 1;   // Vectors that go through a maths function together.
  int most_finished_in_registers = INT_MAX;  // A larger tile's epilogue is a loop.
  bool skips_zeros = false;   // The kernel is a vector by a matrix, and sums over a list of its nonzeros.
  bool always_fuses = false;  // Each step of the sum rounds once, even if the CPU has no FMA.
  bool calls_maths = false;   // Its maths functions are not inlined, which keeps its compile time low.
  Prefetch prefetch;
  std::vector<RowFetch> row_fetches;
  Blocks blocks;
  // If not 0, the tiles cover only so many last positions of the vector loop. See tails.h.
  int tail_columns = 0;
  int folded_steps = 1;  // Of the sum, which share a vector.
  double cycles = 0;     // By the cost model, for one step of a sum in each position of the vector loop.
};

// Departures from the cost model, for a kernel with a reduction.
struct Variant {
  int tile_rank = 0;            // 0 is the model's best shape of tile, and 1 its second.
  bool turns_order = false;     // Whether rows or columns are outermost.
  bool turns_prefetch = false;  // Whether weights are fetched ahead.
};

Tiles choose_tiles(const VectorKernel& kernel, const Cpu& cpu, bool reproducible,
                   const Variant& variant = {});
// The parts of that which decide how results are finished, how a long sum is cut up, and last the segments.
void plan_epilogue(const VectorKernel& kernel, const Cpu& cpu, Tiles& tiles);
void plan_blocks(const VectorKernel& kernel, bool reproducible, Tiles& tiles);
void plan_segments(const VectorKernel& kernel, const Cpu& cpu, Tiles& tiles);

}  // namespace ingot::cpu
