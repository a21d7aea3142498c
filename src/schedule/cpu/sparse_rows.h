// About half of what a ReLU gives is zero. A row can skip its zeros only if it has a tile to itself, which
// then loads a vector for each multiply-add. So a slab of weights stays in the first-level cache while the
// rows pass.
#pragma once

#include "schedule/cpu/tiles.h"

namespace ingot::cpu {

// It adds the same terms in the same order as a reproducible dense nest, so a call can take either.
struct SparseRows {
  static constexpr int kSlabSteps = 64;  // Of the innermost loop. A word tells which of them are not zero.
  static constexpr int kMostRows = 64;   // That pass a slab together.
  static constexpr double kMostDensity = 0.72;

  VectorKernel kernel;
  Axes row_loops;
  std::vector<Segment> columns;
  int64_t slabs_in_block = 0;  // Of a long sum, or 0.
  bool is_shared = false;      // Among threads.
};

// Empty unless the kernel is a product of rectified rows that is large enough to gain on this CPU.
std::optional<SparseRows> sparse_rows(const VectorKernel& kernel, const Cpu& cpu);

}  // namespace ingot::cpu
