#pragma once

#include "ir/graph.h"

// Weights of a few bits, with a scale for each block.
namespace ingot {

// The numbers of `bits` each in the bytes of the last axis, the low bits first, as int8 or uint8. `count` of
// them are kept from each row.
Tensor unpacked(const Tensor& bytes, int bits, int64_t count, DType dtype);

// (codes - zeros) * scales in float32, for constants. Along `axis` the last two have an element for each
// block of codes. It takes no memory but the result's, where the same ops in a graph would take seven times
// that.
Tensor dequantized_blocks(const Tensor& codes, const Tensor& zeros, const Tensor& scales, int axis,
                          int64_t block);

}  // namespace ingot
