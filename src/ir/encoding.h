#pragma once

#include <optional>

#include "ir/tensor.h"

// Importers widen narrow weights, so that every op and pass sees plain float32. Their narrow form is found
// again from the values, and is used only if it gives each of them back to the bit.
namespace ingot {

// Weights may grow to this size where that is faster. A larger object stays near the size of its model.
inline constexpr double kMostWidenedBytes = 15e6;

// Element [row, i] is codes[row, i] if those are halves. Otherwise it is
//
//     (codes[row, i] - zeros[row, i / block]) * scales[row, i / block]
//
// in float32, and then rounded to `precision`.
struct Encoding {
  Tensor codes;   // float16, bfloat16, int8 or uint8.
  int bits = 16;  // That a code needs: 16, 8 or 4.
  int64_t block = 0;
  Tensor scales;
  Tensor zeros;  // uint8. A scalar if all blocks have the same.
  DType precision = DType::F32;
};

// For a float32 matrix.
std::optional<Encoding> find_encoding(const Tensor& rows);

// A quick guess, from a sample, at the bits that each element had in the model's file.
int likely_bits(const Tensor& weights);

}  // namespace ingot
