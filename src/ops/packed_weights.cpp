#include "ops/packed_weights.h"

#include "support/error.h"

namespace ingot {

Tensor unpacked(const Tensor& bytes, int bits, int64_t count, DType dtype) {
  const Tensor dense = bytes.dense();
  const int64_t length = dense.shape().back();
  expect(count * bits <= length * 8, "the bytes hold the numbers");
  Extents shape = dense.shape();
  shape.back() = count;
  Tensor numbers(dtype, shape);
  const int sign = is_signed(dtype) ? 1 << (bits - 1) : 0;
  std::byte* next = numbers.data();
  for (int64_t row = 0; row < dense.size(); row += length) {
    for (int64_t bit = 0; bit < count * bits; bit += bits) {
      const int field = std::to_integer<int>(dense.data()[row + bit / 8]) >> bit % 8 & ((1 << bits) - 1);
      *next++ = static_cast<std::byte>((field ^ sign) - sign);
    }
  }
  return numbers;
}

Tensor dequantized_blocks(const Tensor& codes, const Tensor& zeros, const Tensor& scales, int axis,
                          int64_t block) {
  const int64_t length = codes.shape()[axis];
  Extents blocks = codes.shape();
  blocks[axis] = ceil_div(length, block).value();
  require(scales.shape() == blocks && zeros.shape() == blocks,
          "the scales and zero points must have the shape {}", shape_of(blocks));
  Tensor weights(DType::F32, codes.shape());
  for (int64_t number = 0; number < blocks[axis]; ++number) {
    Extents shape = codes.shape();
    shape[axis] = std::min(block, length - number * block);
    std::array strides{weights.strides(), codes.strides(), zeros.strides(), scales.strides()};
    const std::array first{number * block * strides[0][axis], number * block * strides[1][axis],
                           number * std::exchange(strides[2][axis], 0),
                           number * std::exchange(strides[3][axis], 0)};
    walk<4>(shape, strides, [&](const auto& at) {
      const auto steps = static_cast<float>(codes.real(first[1] + at[1]) - zeros.real(first[2] + at[2]));
      weights.set_real(first[0] + at[0], steps * static_cast<float>(scales.real(first[3] + at[3])));
    });
  }
  return weights;
}

}  // namespace ingot
