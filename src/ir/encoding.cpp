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

Floats floats_in(const Tensor& dense) {
  return {reinterpret_cast<const float*>(dense.data()), static_cast<size_t>(dense.size())};
}

bool same_bits(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }

float rounded(float x, DType precision) {
  return precision == DType::F32 ? x : decode_half(precision, encode_half(precision, x));
}

// The positive number of that precision which is so many places from x.
float nudged(float x, int places, DType precision) {
  if (precision == DType::F32) return std::bit_cast<float>(std::bit_cast<int32_t>(x) + places);
  return decode_half(precision, encode_half(precision, x) + places);
}

std::optional<DType> half_that_holds(Floats values) {
  for (const DType half : {DType::F16, DType::BF16}) {
    if (std::ranges::all_of(values, [&](float x) { return same_bits(rounded(x, half), x); })) return half;
  }
  return std::nullopt;
}

// The values are whole multiples of the scale, from `low` to `high`. Zero is in that range.
struct Grid {
  float scale = 1;
  int low = 0, high = 0;

  int steps_to(float x) const { return static_cast<int>(std::lrint(static_cast<double>(x) / scale)); }
};

std::optional<Grid> grid_with(float scale, Floats values, DType precision) {
  Grid grid{scale};
  for (const float x : values) {
    const int steps = grid.steps_to(x);
    if (!same_bits(rounded(static_cast<float>(steps) * scale, precision), x)) return std::nullopt;
    grid.low = std::min(grid.low, steps);
    grid.high = std::max(grid.high, steps);
  }
  return grid.high - grid.low <= kMostSteps ? std::optional(grid) : std::nullopt;
}

// The least magnitude is a few steps. Dividing by their number gives the scale, or a neighbour of it.
std::optional<Grid> find_grid(Floats values, DType precision) {
  float least = HUGE_VALF;
  float extreme = 0;
  std::optional<float> zero;
  for (const float x : values) {
    if (!std::isfinite(x)) return std::nullopt;
    if (x == 0) zero = x;
    if (x != 0) least = std::min(least, std::fabs(x));
    if (std::fabs(x) > std::fabs(extreme) || x == -std::fabs(extreme)) extreme = x;
  }
  // A zero shows the scale's sign. Otherwise the longer side is the negative one, as in two's complement.
  const float sign = std::copysign(1.0F, zero.value_or(-extreme));
  if (extreme == 0) return grid_with(sign, values, precision);
  const auto most_steps = static_cast<int>(least / std::fabs(extreme) * kMostSteps * 1.01F);
  for (int steps = 1; steps <= most_steps; ++steps) {
    for (const int places : {0, 1, -1}) {
      const float scale = nudged(least / static_cast<float>(steps), places, precision);
      if (!(scale * 2 * kMostSteps > std::fabs(extreme))) continue;
      if (const std::optional<Grid> grid = grid_with(sign * scale, values, precision)) return grid;
    }
  }
  return std::nullopt;
}

// One for each block of each row, or none.
std::vector<Grid> find_grids(Floats all, int64_t length, int64_t block, DType precision) {
  std::vector<Grid> grids;
  for (int64_t row = 0; row < std::ssize(all); row += length) {
    for (int64_t start = 0; start < length; start += block) {
      const std::optional<Grid> grid =
          find_grid(all.subspan(row + start, std::min(block, length - start)), precision);
      if (!grid) return {};
      grids.push_back(*grid);
    }
  }
  return grids;
}

Encoding on_grids(Floats all, const Extents& shape, int64_t block, const std::vector<Grid>& grids,
                  DType precision) {
  const int64_t blocks = std::ssize(grids) / shape[0];
  const auto span = [](const Grid& grid) { return grid.high - grid.low; };
  const int most_steps =
      span(std::ranges::max(grids, {}, span)) <= kMostNibbleSteps ? kMostNibbleSteps : kMostSteps;
  const int low = std::ranges::min(grids, {}, &Grid::low).low;
  const int high = std::ranges::max(grids, {}, &Grid::high).high;
  const bool is_signed = most_steps == kMostSteps && low >= INT8_MIN && high <= INT8_MAX;
  const bool one_zero = high - low <= most_steps;
  Encoding encoding{.codes = Tensor(is_signed ? DType::I8 : DType::U8, shape),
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
    for (const float x : all.subspan(number / blocks * shape[1] + start, std::min(block, shape[1] - start)))
      *codes++ = static_cast<std::byte>(grid.steps_to(x) + zero);
  }
  if (const auto half = half_that_holds(floats_in(encoding.scales)))
    encoding.scales = encoding.scales.cast(*half);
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
std::vector<float> sample_of(const Tensor& weights, int axis, int64_t place, int64_t count) {
  int64_t offset = 0;
  for (int other = 0; other < weights.rank(); ++other)
    offset += other == axis ? 0 : place * 7919 % weights.shape()[other] * weights.strides()[other];
  std::vector<float> sample;
  for (int64_t i = 0; i < std::min(count, weights.shape()[axis]); ++i)
    sample.push_back(static_cast<float>(weights.real(offset + i * weights.strides()[axis])));
  return sample;
}

}  // namespace

std::optional<Encoding> find_encoding(const Tensor& rows) {
  const Tensor dense = rows.dense();
  const Floats all = floats_in(dense);
  if (all.empty()) return std::nullopt;
  const std::optional<DType> half = half_that_holds(all);
  for (const int64_t block : possible_blocks(dense.shape()[1])) {
    for (const DType precision : half ? std::vector{DType::F32, *half} : std::vector{DType::F32}) {
      const std::vector<Grid> grids = find_grids(all, dense.shape()[1], block, precision);
      if (!grids.empty()) return on_grids(all, dense.shape(), block, grids, precision);
    }
  }
  return half ? std::optional(Encoding{.codes = dense.cast(*half)}) : std::nullopt;
}

int likely_bits(const Tensor& weights) {
  constexpr int64_t kPlaces = 16;
  int bits = bits_of(weights.dtype());
  for (int axis = 0; weights.dtype() == DType::F32 && weights.size() > 0 && axis < weights.rank(); ++axis) {
    if (weights.shape()[axis] < kShortestBlock) continue;
    int needed = 0;
    for (int64_t place = 0; place < kPlaces; ++place) {
      const std::vector<float> sample = sample_of(weights, axis, place, kShortestBlock);
      const std::optional<DType> half = half_that_holds(sample);
      std::optional<Grid> grid = find_grid(sample, DType::F32);
      if (!grid && half) grid = find_grid(sample, *half);
      needed = std::max(needed, grid ? (grid->high - grid->low <= kMostNibbleSteps ? 4 : 8) : half ? 16 : 32);
    }
    bits = std::min(bits, needed);
  }
  return bits;
}

}  // namespace ingot
