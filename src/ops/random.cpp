#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/ordering.h"
#include "support/error.h"

namespace ingot {
namespace {

Value low_word(Value x) { return cast(x, DType::U32); }
Value high_word(Value x) { return cast(x >> 32, DType::U32); }

// Groups the last axis of x in pairs, and gives the first and the second of each.
std::pair<Value, Value> unpair(Value x) {
  const Dim pairs = floor_div(x.dim(-1), 2);
  return {slice(x, -1, 0, pairs, 2), slice(x, -1, 1, pairs, 2)};
}

int numbers_per_block(DType dtype) { return size_of(dtype) == 8 ? 2 : 4; }

Value blocks_for(const RandomStream& stream, const Type& type) {
  const Dim blocks = ceil_div(product(type.shape), numbers_per_block(type.dtype));
  return random_blocks(stream, cast(iota(DType::I64, blocks), DType::U64));
}

Value first_numbers(Value numbers, const Type& type) {
  return cast(reshape(slice(flatten(numbers), 0, 0, product(type.shape)), type.shape), type.dtype);
}

// Fills the fraction of a float type with random bits. A float64 takes two words.
Value unit_interval(Value words, DType dtype) {
  require(is_float(dtype), "cannot draw {} from a continuous distribution", dtype);
  const int bits = fraction_bits(dtype);
  if (dtype == DType::F64) {
    const auto [high, low] = unpair(words);
    words = join_words(low, high);
  }
  const Value fraction = bitcast(words & ((int64_t{1} << bits) - 1), signed_of_size(size_of(words.dtype())));
  return cast(fraction, is_half(dtype) ? DType::F32 : dtype) * std::ldexp(1.0, -bits);
}

Value box_muller(Value words, DType dtype) {
  const auto [first, second] = unpair(unit_interval(words, is_half(dtype) ? DType::F32 : dtype));
  const Value radius = sqrt(-2 * log(maximum(first, 1e-7)));
  const Value angle = second * (2 * std::numbers::pi);
  return merge_axes(stack({sin(angle) * radius, cos(angle) * radius}, -1), words.rank() - 1, 2);
}

}  // namespace

Variable random_state_variable(std::string name) { return {std::move(name), Tensor(DType::U64, {2}), true}; }

RandomStream next_stream(Value& state) {
  const RandomStream stream{take(state, 0, 0), integer_scalar(DType::U64, 0), take(state, 0, 1)};
  state = state + constant(Tensor::from_integers(DType::U64, {2}, {0, 1}));
  return stream;
}

RandomStream next_stream(Value& state, int64_t seed, int64_t seed2, const Dim& blocks) {
  // Odd, so that no two keys give one stream, and large, so that nearby keys do not give a nearby seed's.
  constexpr int64_t kSpread = 0x2545F4914F6CDD1D;
  const Value key = take(state, 0, 0);
  const Value used = take(state, 0, 1);
  state = stack({key, used + size_as(blocks, DType::U64)}, 0);
  return {key * integer_scalar(DType::U64, kSpread) + integer_scalar(DType::U64, seed), used,
          integer_scalar(DType::U64, seed2)};
}

Dim blocks_reserved_for(const Dim& numbers) { return numbers * kBlocksPerNumber; }

Dim blocks_reserved_for_categories(const Dim& rows, const Dim& samples) {
  return blocks_reserved_for(rows * ceil_div(samples, 4) * 8);
}

Value join_words(Value low, Value high) { return cast(low, DType::U64) | (cast(high, DType::U64) << 32); }

Value random_blocks(const RandomStream& stream, Value offsets) {
  constexpr int kRounds = 10;
  constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
  const Value low = stream.counter_low + offsets;
  const Value high = stream.counter_high + cast(low < offsets, DType::U64);
  Values words{low_word(low), high_word(low), low_word(high), high_word(high)};
  for (uint32_t round = 0; round < kRounds; ++round) {
    const Value first = cast(words[0], DType::U64) * kMultipliers[0];
    const Value second = cast(words[2], DType::U64) * kMultipliers[1];
    words = {high_word(second) ^ words[1] ^ (low_word(stream.key) + round * kKeySteps[0]), low_word(second),
             high_word(first) ^ words[3] ^ (high_word(stream.key) + round * kKeySteps[1]), low_word(first)};
  }
  return stack(words, -1);
}

Value random_bits(const RandomStream& stream, const Type& type) {
  require(is_integer(type.dtype) && size_of(type.dtype) >= 4, "cannot draw integers of type {}", type.dtype);
  const Value words = blocks_for(stream, type);
  if (size_of(type.dtype) == 4) return first_numbers(words, type);
  const auto [low, high] = unpair(words);
  return first_numbers(join_words(low, high), type);
}

Value random_integers(const RandomStream& stream, const Shape& shape, Value low, Value high) {
  const DType word = unsigned_of_size(size_of(low.dtype()));
  return low + cast(random_bits(stream, {word, shape}) % cast(high - low, word), low.dtype());
}

Value random_uniform(const RandomStream& stream, const Type& type) {
  return first_numbers(unit_interval(blocks_for(stream, type), type.dtype), type);
}

Value random_normal(const RandomStream& stream, const Type& type) {
  return first_numbers(box_muller(blocks_for(stream, type), type.dtype), type);
}

Value random_truncated_normal(const RandomStream& stream, const Type& type) {
  // Each group of numbers has a stretch of the stream to itself, and takes the first that fall in range.
  // Sixteen candidates are too few about once in 10^14 groups, which then end with zeros.
  constexpr int kCandidates = 16;
  constexpr int kBlocksReservedPerNumber = 64;
  const int group = numbers_per_block(type.dtype);
  const Value starts =
      iota(DType::I64, ceil_div(product(type.shape), group)) * (group * kBlocksReservedPerNumber);
  const Value offsets = cast(expand_dims(starts, 1) + iota(DType::I64, kCandidates / group), DType::U64);
  const Value candidates = box_muller(merge_axes(random_blocks(stream, offsets), 1, 2), type.dtype);
  const Value accepted = abs(candidates) < 2;
  const Value place = select(accepted, scan(ScalarOp::Add, cast(accepted, DType::I32), 1) - 1, -1);
  const Value chosen = equal(expand_dims(place, 1), expand_dims(iota(DType::I32, group), 1));
  return first_numbers(sum(select(chosen, expand_dims(candidates, 1), 0), {2}), type);
}

Value random_categories(const RandomStream& stream, Value logits, const Dim& samples) {
  require(logits.rank() == 2, "logits must have two axes, not the shape {}", logits.shape());
  logits = cast(logits, DType::F64);
  const Value finite = is_finite(logits);
  const Value largest = reduce(ScalarOp::Max, select(finite, logits, lowest(DType::F64)), {1}, true);
  const Value totals = scan(ScalarOp::Add, select(finite, exp(logits - largest), 0), 1);
  const Value total = expand_dims(take(totals, 1, totals.dim(1) - 1), 1);
  return search_sorted(totals, random_uniform(stream, {DType::F64, {logits.dim(0), samples}}) * total, true);
}

}  // namespace ingot
