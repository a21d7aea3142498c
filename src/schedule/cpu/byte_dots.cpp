#include "schedule/cpu/byte_dots.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kBytesInWord = 4;
constexpr int64_t kFewestColumns = 8;
constexpr int kSafeSum = INT16_MAX / UINT8_MAX;
constexpr double kMostUnjoinedShare = 0.3;

// The longest parallel loop along which the activations stay the same, if it can fill vectors.
int column_loop(const Kernel& kernel, const Dim& activations, const Strided& weights) {
  int best = -1;
  for (const int loop : weights.loops) {
    if (loop >= kernel.parallel || activations.mentions(kernel.name(loop))) continue;
    if (kernel.extent(loop).value() >= (best < 0 ? kFewestColumns : kernel.extent(best).value())) best = loop;
  }
  return best;
}

// For weights [outputs.., steps.., 4], words [steps..]. Activations below 128 are safe with any weights.
Tensor risky_bits(const Tensor& weights, int output_axes) {
  const Extents words = part(weights.shape(), 0, weights.rank() - 1);
  Tensor bits(DType::I32, part(words, output_axes));
  const int64_t next = weights.strides().back();
  walk<2>(words, {part(weights.strides(), 0, words.size()), joined(Extents(output_axes), bits.strides())},
          [&](const auto& at) {
            std::array<int8_t, 4> four{};
            weights.copy_run(at[0], next, 4, reinterpret_cast<std::byte*>(four.data()));
            for (const int64_t pair : {0, 1}) {
              // With opposite signs the sum is within this, and so is either product alone.
              if (std::abs(four[2 * pair] + four[2 * pair + 1]) > kSafeSum)
                bits.set_integer(at[1], bits.integer(at[1]) | (int64_t{0x8080} << 16 * pair));
            }
          });
  return bits;
}

// For weights [columns, steps.., words, 4]: whether the products of two words can pass what int16 holds, in
// [panels, steps.., pairs of words].
Tensor risky_pairs(const Tensor& weights) {
  const Extents& shape = weights.shape();
  const int64_t pairs = shape.end()[-2] / 2;
  Extents words = part(shape, 0, shape.size() - 1);
  Extents strides = part(weights.strides(), 0, words.size());
  const int64_t next_word = std::exchange(strides.back(), 2 * strides.back());
  words.back() = pairs;
  Tensor risky(DType::U8, joined(Extents{ceil_div(shape[0], kMachine.lanes).value()}, part(words, 1)));
  Extents column_steps(words.size());
  column_steps[0] = 1;
  walk<3>(words, {strides, joined(Extents{0}, part(risky.strides(), 1)), column_steps}, [&](const auto& at) {
    std::array<int8_t, 2 * kBytesInWord> eight{};
    for (const int64_t word : {0, 1}) {
      weights.copy_run(at[0] + word * next_word, weights.strides().back(), kBytesInWord,
                       reinterpret_cast<std::byte*>(&eight[word * kBytesInWord]));
    }
    for (const int first : {0, 2}) {
      int above = 0;
      int below = 0;
      for (const int place : {0, 1, 4, 5}) (eight[first + place] > 0 ? above : below) += eight[first + place];
      if (std::max(above, -below) > kSafeSum)
        risky.set_integer(at[2] / kMachine.lanes * risky.strides()[0] + at[1], 1);
    }
  });
  return risky;
}

void add_third_factor(Kernel& kernel, Routine& routine, const Tensor& table, const Dim& index) {
  Expr term = kernel.term();
  term.operands.push_back(
      kernel.add({.kind = Expr::Kind::Load,
                  .dtype = table.dtype(),
                  .index = index,
                  .buffer = routine.add_buffer({.kind = Buffer::Kind::Weights, .constant = table})}));
  kernel.reduction->term = kernel.add(term);
}

// The weights have an axis for each of `loops`, and one for the four bytes.
void try_joining_words(VectorKernel& kernel, Routine& routine, const Tensor& weights, const Axes& loops) {
  const Tensor risky = risky_pairs(weights);
  const int64_t count = std::ranges::count(risky.integers(), 1);
  kernel.joins_words = static_cast<double>(count) < kMostUnjoinedShare * static_cast<double>(risky.size());
  if (!kernel.joins_words || count == 0) return;
  Index position;
  for (const int loop : loops) position.push_back(kernel.loops[loop]);
  position[0] = floor_div(position[0], kMachine.lanes);
  position.back() = min(floor_div(position.back(), 2), risky.shape().back() - 1);
  add_third_factor(kernel, routine, risky, row_major_address(position, shape_of(risky.shape())));
}

Dim dense_address(const Kernel& kernel, const std::vector<int>& loops, int along, const Dim& words) {
  Dim address;
  for (const int loop : loops) {
    address = loop == along ? address * floor_div(kernel.extent(loop), kBytesInWord) + words
                            : address * kernel.extent(loop) + kernel.loops[loop];
  }
  return address;
}

}  // namespace

void group_bytes(VectorKernel& kernel, Routine& routine, Weights& weights) {
  if (!kernel.is_contraction()) return;
  const Expr term = kernel.term();
  Expr& activations = kernel.exprs[term.operands[0]];
  Expr& factors = kernel.exprs[term.operands[1]];
  const std::optional<Tensor> constant = routine.buffers[factors.buffer].constant;
  const std::optional<Strided> access = as_strided(kernel, factors.index);
  if (activations.dtype != DType::U8 || factors.dtype != DType::I8 || !constant || !access ||
      !access->is_static(kernel))
    return;
  const int column = column_loop(kernel, activations.index, *access);

  for (size_t along = 0; along < access->loops.size(); ++along) {
    const int loop = access->loops[along];
    const std::string name = kernel.name(loop);
    if (loop < kernel.parallel || kernel.extent(loop).value() % kBytesInWord != 0 ||
        activations.index.coefficient_of(name) != Dim(1))
      continue;
    const Dim words = Dim::index(name, kernel.extent(loop).value() / kBytesInWord);
    const Dim first_byte = activations.index.substitute({{name, words * kBytesInWord}});
    const std::optional<Dim> aligned = exact_div(first_byte, kBytesInWord);
    // A word that may start at any byte can only be broadcast.
    if (!aligned && column < 0) continue;

    Extents shape;
    for (const int own : access->loops)
      shape.push_back(kernel.extent(own).value() / (own == loop ? kBytesInWord : 1));
    shape.push_back(kBytesInWord);
    Extents strides = extents_of(access->strides);
    strides.push_back(strides[along]);
    strides[along] *= kBytesInWord;
    const Tensor fours = constant->view(shape, strides, access->start.value());
    factors.buffer = routine.add_buffer({.kind = Buffer::Kind::Weights, .constant = weights.as_words(fours)});
    factors.index = dense_address(kernel, access->loops, loop, words);
    factors.dtype = DType::I32;
    activations.index = aligned.value_or(first_byte);
    activations.dtype = aligned ? DType::I32 : DType::U8;
    activations.word = !aligned;
    if (column >= 0) {
      const auto outer = std::ranges::count_if(access->loops, [&](int own) { return own < kernel.parallel; });
      const Tensor risky = risky_bits(fours, static_cast<int>(outer));
      kernel.small_bytes = risky.integers() == Extents(risky.size(), 0);
      if (!kernel.small_bytes)
        add_third_factor(kernel, routine, risky,
                         dense_address(kernel, part(access->loops, outer), loop, words));
      kernel.vector_loop = column;
    }
    kernel.byte_dots = true;
    kernel.loops[loop] = words;
    if (kernel.small_bytes && loop == kernel.loop_count() - 1 && loop == access->loops.back() &&
        words.most() > 0 && access->loops[0] == column && access->loops[1] >= kernel.parallel)
      try_joining_words(kernel, routine, fours, access->loops);
    std::erase(kernel.loops, Dim(0));
    kernel.drop_unused();
    return;
  }
}

}  // namespace ingot::cpu
