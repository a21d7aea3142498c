#pragma once

#include "loops/program.h"
#include "target/gpu.h"

namespace ingot::gpu {

using loops::Buffer;
using loops::Expr;
using loops::Kernel;
using loops::Program;
using loops::Routine;
using loops::Step;
using loops::Steps;

// How threads share a kernel. Each takes a tile of its parallel loops, and holds the totals in registers.
struct Tiling {
  // A tile's cells along a loop come in runs of neighbours, and the runs of neighbouring tiles alternate.
  // Along a loop of the reduction, the cells are the steps that are unrolled.
  struct Cut {
    int cells = 1, run = 1;
  };
  // A block copies the factors of a product to shared memory, `depth` steps of the sum at a time. The
  // kernel's last three loops are then its rows, its columns and its sum, and the others count blocks.
  struct Staging {
    int threads_down, threads_across, depth;
  };

  std::vector<Cut> cuts;
  Axes order;  // Of the parallel loops, as threads count through them: the fastest first.
  int64_t across =
      0;            // If not 0, the first of those takes so many tiles at a time, and the rest of them last.
  int splits = 1;   // The threads that share a tile's reduction.
  int between = 1;  // From one of those to the next.
  int64_t block = 0;  // The steps of a long sum after which its totals move to outer ones.
  DType outer = DType::F32;
  bool rolls_epilogue = false;  // It is a loop over the cells along order[1].
  bool preloads = false;        // What the epilogue needs of the weights is asked for before the reduction.
  int first_thread = 0;         // Short phases with no barrier between them go to different warps.
  std::set<int> overruns;       // Loads that may go on past the end of a loop, as that stays in their buffer.
  std::optional<Staging> staging;

  // Of the threads that share a reduction: those in one warp, and the warps.
  int splits_in_warp() const { return std::min(splits, kWarp / between); }
  int split_warps() const { return splits / splits_in_warp(); }
  // Of one thread, along all the parallel loops.
  int cell_count() const;
  // The cells of a tile along a loop. A staged tile is that of a whole block.
  int tile_length(int loop) const;
  // The words from one step of a staged factor to the next.
  int staged_pitch(int side) const;
};

// In a forest, a thread walks so many trees at once, for a tile of up to so many sums.
inline constexpr int kTreesOfThread = 4;
inline constexpr int64_t kSumsInTile = 8;
inline int64_t pieces_of_leaf(const Trees& trees) { return (trees.width + kSumsInTile - 1) / kSumsInTile; }
int64_t most_trees_of_output(const loops::PackedTrees& packed);

// A size when the chunk, and the slice, are as long as they can be.
Dim room_for(const Dim& size);
Dim tiles_along(const Kernel& kernel, const Tiling& tiling, int loop);
// The threads that it would take to do all tiles at once.
Dim threads_for(const Step& step, const Tiling& tiling);
// The shared memory that it needs for itself.
int64_t workspace_bytes(const Step& step, const Tiling& tiling, int threads);

}  // namespace ingot::gpu
