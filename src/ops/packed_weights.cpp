#include "ops/packed_weights.h"

#include "support/error.h"

namespace ingot {

Tensor unpacked(const Tensor& bytes, int bits, int64_t count, DType dtype) {
  const int64_t length = bytes.shape().back();
  expect(count * bits <= length * 8, "the bytes hold the numbers");
  Extents shape = bytes.shape();
  shape.back() = count;
  const int sign = is_signed(dtype) ? 1 << (bits - 1) : 0;
  const auto make = [=](int64_t first, int64_t wanted, std::byte* to) {
    const auto byte_of = [&](int64_t position) {
      return position / count * length + position % count * bits / 8;
    };
    const int64_t start = byte_of(first);
    const Tensor piece = bytes.elements(start, byte_of(first + wanted - 1) + 1 - start);
    const std::byte* stored = piece.data();
    int64_t row = first / count * length - start, bit = first % count * bits;
    for (std::byte& number : std::span(to, wanted)) {
      const int field = std::to_integer<int>(stored[row + bit / 8]) >> bit % 8 & ((1 << bits) - 1);
      number = static_cast<std::byte>((field ^ sign) - sign);
      bit += bits;
      if (bit == count * bits) bit = 0, row += length;
    }
  };
  return Tensor::deferred(dtype, shape, make, {bytes});
}

Tensor dequantized_blocks(const Tensor& codes, const Tensor& zeros, const Tensor& scales, int axis,
                          int64_t block) {
  const int64_t length = codes.shape()[axis];
  Extents blocks = codes.shape();
  blocks[axis] = ceil_div(length, block).value();
  require(scales.shape() == blocks && zeros.shape() == blocks,
          "the scales and zero points must have the shape {}", shape_of(blocks));
  const int64_t inner = product(blocks, axis + 1);
  const auto make = [=, zeros = zeros.dense(), scales = scales.dense()](int64_t first, int64_t count,
                                                                        std::byte* to) {
    const Tensor piece = codes.elements(first, count).cast(DType::F32);
    const auto* code = reinterpret_cast<const float*>(piece.data());
    auto* weight = reinterpret_cast<float*>(to);
    // A run has one scale, or goes along the axes after that of the blocks.
    for (const int64_t end = first + count; first < end;) {
      const int64_t step = first / inner % length;
      const int64_t place = (first / inner / length * blocks[axis] + step / block) * inner + first % inner;
      const int64_t run = std::min(
          end - first, inner == 1 ? std::min(block - step % block, length - step) : inner - first % inner);
      double zero = 0;
      float scale = 0;
      for (int64_t i = 0; i < run; ++i) {
        if (i == 0 || inner > 1)
          zero = zeros.real(place + i), scale = static_cast<float>(scales.real(place + i));
        *weight++ = static_cast<float>(*code++ - zero) * scale;
      }
      first += run;
    }
  };
  return Tensor::deferred(DType::F32, codes.shape(), make, {codes, zeros, scales});
}

}  // namespace ingot
