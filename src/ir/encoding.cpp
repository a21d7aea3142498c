#include "ir/encoding.h"

#include <bit>
#include <cmath>
#include <span>

namespace ingot {
namespace {

constexpr int kMostSteps = 255;
constexpr int kMostNibbleSteps = 15;
constexpr int64_t kShortestBlock = 8;

using Floats = std::span<const float>;

// Reads a float32 tensor in pieces, as all of it may be several times the size of its model.
class FloatReader {
 public:
  explicit FloatReader(Tensor tensor) : tensor_(std::move(tensor)) {}

  // At least one of those from `first` to `end`. They are valid until the next call.
  Floats some(int64_t first, int64_t end) {
    constexpr int64_t kShortestPiece = 1 << 10, kLongestPiece = 1 << 16;
    if (first < start_ || first >= start_ + std::ssize(piece_)) {
      // Most searches fail on their first few values.
      piece_.resize(std::min(std::clamp(first, kShortestPiece, kLongestPiece), tensor_.size() - first));
      tensor_.copy_elements(first, std::ssize(piece_), reinterpret_cast<std::byte*>(piece_.data()));
      start_ = first;
    }
    const Floats rest = Floats(piece_).subspan(first - start_);
    return rest.first(std::min<size_t>(rest.size(), end - first));
  }

 private:
  Tensor tensor_;
  std::vector<float> piece_;
  int64_t start_ = 0;
};

// Consecutive elements of a tensor.
struct FloatRun {
  FloatReader& reader;
  int64_t first, end;

  template <class Test>
  bool all_pass(Test test) const {
    for (int64_t next = first; next < end;) {
      const Floats piece = reader.some(next, end);
      for (const float x : piece) {
        if (!test(x)) return false;
      }
      next += std::ssize(piece);
    }
    return true;
  }
};

bool same_bits(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }

float rounded(float x, DType precision) {
  return precision == DType::F32 ? x : decode_half(precision, encode_half(precision, x));
}

// The positive number of that precision which is so many places from x.
float nudged(float x, int places, DType precision) {
  if (precision == DType::F32) return std::bit_cast<float>(std::bit_cast<int32_t>(x) + places);
  return decode_half(precision, encode_half(precision, x) + places);
}

// The tensor as float16 or bfloat16, if either holds all of it.
std::optional<Tensor> in_halves(const Tensor& tensor) {
  FloatReader reader(tensor);
  for (const DType half : {DType::F16, DType::BF16}) {
    Tensor halves(half, tensor.shape());
    auto* next = reinterpret_cast<uint16_t*>(halves.data());
    if (FloatRun{reader, 0, tensor.size()}.all_pass(
            [&](float x) { return same_bits(decode_half(half, *next++ = encode_half(half, x)), x); }))
      return halves;
  }
  return std::nullopt;
}

// The values are whole multiples of the scale, from `low` to `high`. Zero is in that range.
struct Grid {
  float scale = 1;
  int low = 0, high = 0;

  int steps_to(float x) const { return static_cast<int>(std::lrint(static_cast<double>(x) / scale)); }
};

// `low_bytes` gets the low byte of each value's steps.
std::optional<Grid> grid_with(float scale, const FloatRun& values, DType precision, std::byte* low_bytes) {
  Grid grid{scale};
  const bool fits = values.all_pass([&](float x) {
    const int steps = grid.steps_to(x);
    grid.low = std::min(grid.low, steps);
    grid.high = std::max(grid.high, steps);
    *low_bytes++ = static_cast<std::byte>(steps);
    return same_bits(rounded(static_cast<float>(steps) * scale, precision), x);
  });
  return fits && grid.high - grid.low <= kMostSteps ? std::optional(grid) : std::nullopt;
}

// The least magnitude is a few steps. Dividing by their number gives the scale, or a neighbour of it.
std::optional<Grid> find_grid(const FloatRun& values, DType precision, std::byte* low_bytes) {
  float least = HUGE_VALF;
  float extreme = 0;
  std::optional<float> zero;
  const bool are_finite = values.all_pass([&](float x) {
    if (x == 0) zero = x;
    if (x != 0) least = std::min(least, std::fabs(x));
    if (std::fabs(x) > std::fabs(extreme) || x == -std::fabs(extreme)) extreme = x;
    return std::isfinite(x);
  });
  if (!are_finite) return std::nullopt;
  // A zero shows the scale's sign. Otherwise the longer side is the negative one, as in two's complement.
  const float sign = std::copysign(1.0F, zero.value_or(-extreme));
  if (extreme == 0) return grid_with(sign, values, precision, low_bytes);
  const auto most_steps = static_cast<int>(least / std::fabs(extreme) * kMostSteps * 1.01F);
  for (int steps = 1; steps <= most_steps; ++steps) {
    for (const int places : {0, 1, -1}) {
      const float scale = nudged(least / static_cast<float>(steps), places, precision);
      if (!(scale * 2 * kMostSteps > std::fabs(extreme))) continue;
      if (const std::optional<Grid> grid = grid_with(sign * scale, values, precision, low_bytes)) return grid;
    }
  }
  return std::nullopt;
}

// One for each block of each row, or none.
std::vector<Grid> find_grids(FloatReader& reader, int64_t block, DType precision, Tensor& low_bytes) {
  const int64_t length = low_bytes.shape()[1];
  std::vector<Grid> grids;
  for (int64_t row = 0; row < low_bytes.size(); row += length) {
    for (int64_t start = row; start < row + length; start += block) {
      const std::optional<Grid> grid = find_grid({reader, start, std::min(start + block, row + length)},
                                                 precision, low_bytes.data() + start);
      if (!grid) return {};
      grids.push_back(*grid);
    }
  }
  return grids;
}

// The low bytes become the codes.
Encoding on_grids(const Tensor& low_bytes, int64_t block, const std::vector<Grid>& grids, DType precision) {
  const Extents& shape = low_bytes.shape();
  const int64_t blocks = std::ssize(grids) / shape[0];
  const auto span = [](const Grid& grid) { return grid.high - grid.low; };
  const int most_steps =
      span(std::ranges::max(grids, {}, span)) <= kMostNibbleSteps ? kMostNibbleSteps : kMostSteps;
  const int low = std::ranges::min(grids, {}, &Grid::low).low;
  const int high = std::ranges::max(grids, {}, &Grid::high).high;
  const bool is_signed = most_steps == kMostSteps && low >= INT8_MIN && high <= INT8_MAX;
  const bool one_zero = high - low <= most_steps;
  Encoding encoding{.codes = low_bytes.reinterpreted(is_signed ? DType::I8 : DType::U8),
                    .bits = most_steps == kMostSteps ? 8 : 4,
                    .block = block,
                    .scales = Tensor(DType::F32, {shape[0], blocks}),
                    .zeros = Tensor(DType::U8, one_zero ? Extents{} : Extents{shape[0], blocks}),
                    .precision = precision};
  std::byte* codes = encoding.codes.data();
  for (int64_t number = 0; number < std::ssize(grids); ++number) {
    const Grid& grid = grids[number];
    const int zero = is_signed ? 0 : one_zero ? -low : -grid.low;
    encoding.scales.set_real(number, grid.scale);
    encoding.zeros.set_integer(one_zero ? 0 : number, zero);
    const int64_t start = number % blocks * block;
    for (const std::byte* end = codes + std::min(block, shape[1] - start); codes < end; ++codes)
      *codes = static_cast<std::byte>(std::to_integer<int>(*codes) + zero);
  }
  if (const auto halves = in_halves(encoding.scales)) encoding.scales = *halves;
  return encoding;
}

// The longest first.
Extents possible_blocks(int64_t length) {
  constexpr int64_t kLongestPartialBlock = 1024;
  if (length < kShortestBlock) return {};
  Extents blocks{length};
  for (int64_t block = std::min(length - 1, kLongestPartialBlock); block >= kShortestBlock; --block) {
    if (length % block == 0 || std::has_single_bit<uint64_t>(block)) blocks.push_back(block);
  }
  return blocks;
}

// Consecutive elements along an axis, from one of a few places.
Tensor sample_of(const Tensor& weights, int axis, int64_t place, int64_t count) {
  int64_t offset = 0;
  for (int other = 0; other < weights.rank(); ++other)
    offset += other == axis ? 0 : place * 7919 % weights.shape()[other] * weights.strides()[other];
  return weights.view({std::min(count, weights.shape()[axis])}, {weights.strides()[axis]}, offset).clone();
}

}  // namespace

std::optional<Encoding> find_encoding(const Tensor& rows) {
  if (rows.size() == 0) return std::nullopt;
  constexpr int64_t kSample = 1024;
  FloatReader reader(rows);
  const auto holds = [&](DType precision, int64_t count) {
    return FloatRun{reader, 0, std::min(count, rows.size())}.all_pass(
        [&](float x) { return same_bits(rounded(x, precision), x); });
  };
  std::vector precisions{DType::F32, DType::F16, DType::BF16};
  std::erase_if(precisions, [&](DType precision) { return !holds(precision, kSample); });
  Tensor low_bytes(DType::U8, rows.shape());
  for (const int64_t block : possible_blocks(rows.shape()[1])) {
    for (const DType precision : precisions) {
      const std::vector<Grid> grids = find_grids(reader, block, precision, low_bytes);
      // Values that both half types hold count as float16.
      if (grids.empty() || (precision == DType::BF16 && holds(DType::F16, rows.size()))) continue;
      return on_grids(low_bytes, block, grids, precision);
    }
  }
  const std::optional<Tensor> halves = in_halves(rows);
  return halves ? std::optional(Encoding{.codes = *halves}) : std::nullopt;
}

int likely_bits(const Tensor& weights) {
  constexpr int64_t kPlaces = 16;
  int bits = bits_of(weights.dtype());
  for (int axis = 0; weights.dtype() == DType::F32 && weights.size() > 0 && axis < weights.rank(); ++axis) {
    if (weights.shape()[axis] < kShortestBlock) continue;
    int needed = 0;
    for (int64_t place = 0; place < kPlaces; ++place) {
      const Tensor sample = sample_of(weights, axis, place, kShortestBlock);
      const std::optional<Tensor> half = in_halves(sample);
      FloatReader reader(sample);
      const FloatRun values{reader, 0, kShortestBlock};
      std::array<std::byte, kShortestBlock> low_bytes{};
      std::optional<Grid> grid = find_grid(values, DType::F32, low_bytes.data());
      if (!grid && half) grid = find_grid(values, half->dtype(), low_bytes.data());
      needed = std::max(needed, grid ? (grid->high - grid->low <= kMostNibbleSteps ? 4 : 8) : half ? 16 : 32);
    }
    bits = std::min(bits, needed);
  }
  return bits;
}

}  // namespace ingot
