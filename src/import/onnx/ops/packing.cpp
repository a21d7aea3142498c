// Small codes in a stream of bits, least significant first. A group of codes is one number, of which they are
// the digits.
#include <bit>
#include <numeric>

#include "import/onnx/op_table.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::onnx {
namespace {

DType unsigned_holding(int bits) { return bits <= 8 ? DType::U8 : bits <= 32 ? DType::U32 : DType::U64; }

struct CodeGroups {
  explicit CodeGroups(const Call& c) {
    require(c.has_attribute("bits") != c.has_attribute("radix"), "the op needs either bits or a radix");
    if (c.has_attribute("bits")) {
      const int64_t bits = c.integer("bits");
      require(bits >= 1 && bits <= 8, "a code cannot have {} bits", bits);
      radix = int64_t{1} << bits;
    } else {
      radix = c.integer("radix");
      size = c.integer("group_size");
    }
    require(radix >= 2 && radix <= 256 && size > 0, "there are no groups of {} codes of radix {}", size,
            radix);
    int64_t values = 1;
    for (int64_t i = 0; i < size; ++i) {
      require(values <= INT64_MAX / radix, "{} codes of radix {} do not fit 63 bits", size, radix);
      digit_values.push_back(values);
      values *= radix;
    }
    width = static_cast<int>(std::bit_width(static_cast<uint64_t>(values - 1)));
  }

  Value units() const { return integer_vector(unsigned_holding(width), digit_values); }

  int64_t radix = 0, size = 1;
  Extents digit_values;
  int width = 0;  // Of a group, in bits.
};

// Splits the last axis into `count` rows, after it is cropped or padded with zeros to fit.
Value in_rows(Value x, const Dim& count, int64_t length) {
  return split_axis(pad_with_zeros(x, -1, 0, count * length - x.dim(-1)), -1, {count, length});
}

// Reads the last axis as a stream of fields `from` bits wide, and gives its first `count` fields of `to`
// bits.
Value refielded(Value x, int from, int to, const Dim& count) {
  const int piece = std::gcd(from, to);
  const auto shifts = [&](int bits) {
    return cast(iota(DType::I32, bits / piece) * piece, unsigned_holding(bits));
  };
  const Value pieces = (expand_dims(x, -1) >> shifts(from)) & ((uint64_t{1} << piece) - 1);
  const Value stream = cast(merge_axes(pieces, x.rank() - 1, 2), unsigned_holding(to));
  return sum(in_rows(stream, count, to / piece) << shifts(to), {-1});
}

int storage_bits(DType dtype) {
  require(dtype == DType::U8 || dtype == DType::U32, "codes are packed into uint8 or uint32, not {}", dtype);
  return bits_of(dtype);
}

Value lower_pack(const Call& c) {
  require(c[0].dtype() == DType::U8, "codes must be uint8, not {}", c[0].dtype());
  const CodeGroups groups(c);
  const int axis = c.axis(c[0].rank(), -1), word = storage_bits(c.dtype("output_type", DType::U8));
  const Value codes = cast(move_axis(c[0], axis, -1), unsigned_holding(groups.width));
  const Dim count = ceil_div(codes.dim(-1), groups.size);
  const Value numbers = sum(in_rows(codes, count, groups.size) * groups.units(), {-1});
  return move_axis(refielded(numbers, groups.width, word, ceil_div(count * groups.width, word)), -1, axis);
}

Value lower_unpack(const Call& c) {
  const CodeGroups groups(c);
  const int axis = c.axis(c[0].rank(), -1), word = storage_bits(c[0].dtype());
  const Dim length = dim_of(c[1]), count = ceil_div(length, groups.size);
  require_at_most(0, length, "the count is negative");
  require_at_most(count * groups.width, c[0].dim(axis) * word, "there are too few words for the count");
  Value codes = refielded(move_axis(c[0], axis, -1), word, groups.width, count);
  if (groups.size > 1)
    codes = merge_axes(expand_dims(codes, -1) / groups.units() % groups.radix, codes.rank() - 1, 2);
  return move_axis(cast(slice(codes, -1, 0, length), DType::U8), -1, axis);
}

}  // namespace

Ops packing_ops() {
  return {{"Pack", Takes::Anything, lower_pack}, {"Unpack", Takes::Anything, lower_unpack}};
}

}  // namespace ingot::onnx
