// Intel's AMX multiplies 16 rows of up to 64 bytes by one panel of weights in a single instruction. The
// panels are those that the other levels read, so the weights are still stored once.
#pragma once

#include "schedule/cpu/tiles.h"

namespace ingot::cpu {

struct AmxNest {
  static constexpr int kSide = 16;  // Of a register, in rows and in 32-bit words.
  static constexpr int kPanels = 4;

  VectorKernel kernel;
  int row_loop = -1;
  int word_loop = -1;
  int words = 0;              // That one instruction takes. They divide their loop.
  int64_t row_stride = 0;     // Of the first factor, in bytes.
  int64_t weight_stride = 0;  // From one word of the second to the next.
  std::vector<Segment> columns;
  bool is_shared = false;  // Among threads.
};

// Empty unless the kernel is a product of bytes with rows and depth enough to gain.
std::optional<AmxNest> amx_nest(const VectorKernel& kernel);

}  // namespace ingot::cpu
