#pragma once

#include "ir/ops.h"

// Random numbers from the counter-based generator Philox 4x32-10. Bits become numbers as in TensorFlow's CPU
// kernels, so that equal keys and counters give equal results.
namespace ingot {

// Three uint64 scalars. Each step of the 128-bit counter gives a block of four 32-bit words.
struct RandomStream {
  Value key, counter_low, counter_high;
};

// The variable that a model's stateful ops share: uint64 [key, draws so far], the key being the seed.
Variable random_state_variable(std::string name = "random_state");
// A stream that no other draw overlaps. Advances `state`, the value of that variable.
RandomStream next_stream(Value& state);

// An op with seeds of its own has a variable of that form to itself, which counts the blocks that it has
// used. Gives the stream of TensorFlow's generator for those seeds if the variable's key is 0, and otherwise
// another. Advances `state` by `blocks`.
RandomStream next_stream(Value& state, int64_t seed, int64_t seed2, const Dim& blocks);
// The blocks that TensorFlow's kernels set aside for a number, for so many, and for random_categories.
inline constexpr int kBlocksPerNumber = 256;
Dim blocks_reserved_for(const Dim& numbers);
Dim blocks_reserved_for_categories(const Dim& rows, const Dim& samples);

// The uint32 words [..., 4] of the blocks that lie `offsets` (uint64) after the stream's counter.
Value random_blocks(const RandomStream& stream, Value offsets);
// Two uint32 words as one uint64.
Value join_words(Value low, Value high);

// Every bit of a 32- or 64-bit integer type.
Value random_bits(const RandomStream& stream, const Type& type);
// Integers in [low, high).
Value random_integers(const RandomStream& stream, const Shape& shape, Value low, Value high);
// In [0, 1).
Value random_uniform(const RandomStream& stream, const Type& type);
Value random_normal(const RandomStream& stream, const Type& type);
// Normal numbers between -2 and 2.
Value random_truncated_normal(const RandomStream& stream, const Type& type);
// int32 classes [rows, samples] for logits [rows, classes]. Logits that are not finite are never drawn.
Value random_categories(const RandomStream& stream, Value logits, const Dim& samples);

}  // namespace ingot
