#include "schedule/cpu/byte_dots.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kBytesInWord = 4;
constexpr int64_t kFewestColumns = 8;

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
  constexpr int kSafeSum = INT16_MAX / UINT8_MAX;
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
  Expr term = kernel.exprs[kernel.reduction->term];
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
      if (!kernel.small_bytes) {
        term.operands.push_back(
            kernel.add({.kind = Expr::Kind::Load,
                        .dtype = DType::I32,
                        .index = dense_address(kernel, part(access->loops, outer), loop, words),
                        .buffer = routine.add_buffer({.kind = Buffer::Kind::Weights, .constant = risky})}));
        kernel.reduction->term = kernel.add(term);
      }
      kernel.vector_loop = column;
    }
    kernel.byte_dots = true;
    kernel.loops[loop] = words;
    std::erase(kernel.loops, Dim(0));
    kernel.drop_unused();
    return;
  }
}

}  // namespace ingot::cpu
