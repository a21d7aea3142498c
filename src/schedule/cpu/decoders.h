#pragma once

#include "ir/encoding.h"
#include "schedule/cpu/vector_kernel.h"

// The expressions that turn narrow weights back into float32.
namespace ingot::cpu {

// Codes of four bits go in groups of two vectors along their last axis: the first vector in the lower halves
// of the bytes, and the second in the upper. Widening the bytes then serves both.
Tensor in_nibbles(const Tensor& codes);
Dim byte_of_nibble(const Dim& position);

struct NarrowLoads {
  Expr code;
  Dim position;  // Along the last axis of the codes, before they are put in nibbles.
  Expr scale;
  std::optional<Expr> zero;  // If the blocks have different ones.
};

// Puts the decoder in the place of a load. Returns the numbers of its own loads, in the order above.
std::vector<int> decode_instead(VectorKernel& kernel, int load, const Encoding& encoding,
                                const NarrowLoads& loads);

}  // namespace ingot::cpu
