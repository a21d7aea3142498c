#include "ops/hash_table.h"

#include <bit>
#include <random>

#include "ops/maths.h"

namespace ingot {
namespace {

// Keys in a row would crowd under a plain product.
template <class Word, class Factor>
Word slot_of(Word key, Factor factor, int bits) {
  const Word spread = key * factor;
  return (spread ^ spread >> 32) * factor >> (64 - bits);
}

}  // namespace

// Cuckoo hashing. Below half full it nearly always succeeds.
KeyIndex::KeyIndex(const std::vector<int64_t>& keys)
    : bits_(static_cast<int>(std::bit_width(keys.size() * 9 / 4 + 1))) {
  constexpr int kTriesOfASize = 8;
  std::mt19937_64 random(0);
  for (int tries = 1;; ++tries) {
    factors_ = {random() | 1, random() | 1};
    Tensor slots(DType::I32, {int64_t{1} << bits_});
    if (try_to_place(keys, slots)) {
      keys_ = integer_vector(DType::I64, keys);
      slots_ = constant(slots);
      return;
    }
    bits_ += tries % kTriesOfASize == 0 ? 1 : 0;
  }
}

bool KeyIndex::try_to_place(const std::vector<int64_t>& keys, Tensor& slots) {
  constexpr int kLongestChain = 500;
  std::vector<int32_t> places(slots.size(), -1);
  const auto slot = [&](int32_t place, int which) {
    return slot_of(static_cast<uint64_t>(keys[place]), factors_[which], bits_);
  };
  distinct_keys_ = 0;
  for (auto next = static_cast<int32_t>(keys.size()); next-- > 0;) {
    const auto is_held = [&](int which) {
      const int32_t held = places[slot(next, which)];
      return held >= 0 && keys[held] == keys[next];
    };
    if (is_held(0) || is_held(1)) continue;
    ++distinct_keys_;
    int32_t homeless = next;
    uint64_t left = UINT64_MAX;
    for (int moves = 0; homeless >= 0; ++moves) {
      if (moves == kLongestChain) return false;
      left = slot(homeless, slot(homeless, 0) == left ? 1 : 0);
      std::swap(homeless, places[left]);
    }
  }
  // An empty slot names the last key, which is the one of its value that counts.
  for (int64_t i = 0; i < slots.size(); ++i)
    slots.set_integer(i, places[i] < 0 ? std::ssize(keys) - 1 : places[i]);
  return true;
}

KeyIndex::Found KeyIndex::find(Value queries) const {
  queries = cast(queries, DType::I64);
  if (distinct_keys_ == 0)
    return {zeros({DType::I32, queries.shape()}), zeros({DType::Bool, queries.shape()})};
  const auto candidate = [&](int which) {
    const Value slot = slot_of(cast(queries, DType::U64), static_cast<int64_t>(factors_[which]), bits_);
    return gather(slots_, {cast(slot, DType::I32)}, 0);
  };
  const auto holds_query = [&](Value places) { return equal(gather(keys_, {places}, 0), queries); };
  const Value places = select(holds_query(candidate(0)), candidate(0), candidate(1));
  return {places, holds_query(places)};
}

}  // namespace ingot
