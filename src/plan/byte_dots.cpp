#include "plan/byte_dots.h"

namespace ingot::plan {
namespace {

constexpr int64_t kBytesInWord = 4;

// The address in words once `loop` counts words, if every word is whole.
std::optional<Dim> word_address(const Dim& address, const std::string& loop, const Dim& words) {
  if (address.coefficient_of(loop) != Dim(1)) return std::nullopt;
  return exact_div(address.substitute({{loop, words * kBytesInWord}}), kBytesInWord);
}

}  // namespace

void group_bytes(Kernel& kernel, Routine& routine, Weights& weights) {
  if (!kernel.is_contraction()) return;
  Expr& activations = kernel.exprs[kernel.exprs[kernel.reduction->term].operands[0]];
  Expr& factors = kernel.exprs[kernel.exprs[kernel.reduction->term].operands[1]];
  const std::optional<Tensor> constant = routine.buffers[factors.buffer].constant;
  const std::optional<Strided> access = as_strided(kernel, factors.index);
  if (activations.dtype != DType::U8 || factors.dtype != DType::I8 || !constant || !access ||
      !access->is_static(kernel))
    return;

  for (size_t along = 0; along < access->loops.size(); ++along) {
    const int loop = access->loops[along];
    if (loop < kernel.parallel || kernel.extent(loop).value() % kBytesInWord != 0) continue;
    const Dim words = Dim::index(kernel.name(loop), kernel.extent(loop).value() / kBytesInWord);
    const std::optional<Dim> address = word_address(activations.index, kernel.name(loop), words);
    if (!address) continue;

    Extents shape;
    Extents strides = extents_of(access->strides);
    factors.index = 0;
    for (const int own : access->loops) {
      shape.push_back(kernel.extent(own).value() / (own == loop ? kBytesInWord : 1));
      factors.index = factors.index * shape.back() + (own == loop ? words : kernel.loops[own]);
    }
    shape.push_back(kBytesInWord);
    strides.push_back(strides[along]);
    strides[along] *= kBytesInWord;
    const Tensor& grouped = weights.as_words(constant->view(shape, strides, access->start.value()));
    factors.buffer = routine.add_buffer({.kind = Buffer::Kind::Weights, .constant = grouped});
    activations.index = *address;
    activations.dtype = factors.dtype = DType::I32;
    kernel.byte_dots = true;
    kernel.loops[loop] = words;
    std::erase(kernel.loops, Dim(0));
    return;
  }
}

}  // namespace ingot::plan
