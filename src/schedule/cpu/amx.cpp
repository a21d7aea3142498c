#include "schedule/cpu/amx.h"

namespace ingot::cpu {
namespace {

// Below these, vector instructions are as quick.
constexpr int64_t kFewestRows = 6;
constexpr int kFewestWords = 4;

// In bytes, if it is a constant.
std::optional<int64_t> stride_of(const VectorKernel& kernel, int side, int loop) {
  const Expr& load = kernel.factor(side);
  const std::optional<Dim> step = load.index.coefficient_of(kernel.name(loop));
  return step && step->is_constant() ? std::optional(step->value() * size_of(load.dtype)) : std::nullopt;
}

}  // namespace

std::optional<AmxNest> amx_nest(const VectorKernel& kernel) {
  if (!kernel.byte_dots || !kernel.has_panels() || !kernel.lookups.empty() ||
      kernel.extent(kernel.vector_loop).least() <= AmxNest::kSide / 2 ||
      stride_of(kernel, 0, kernel.vector_loop) != 0)
    return std::nullopt;
  AmxNest found{kernel};
  int64_t most_rows = kFewestRows;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    const int64_t extent = estimate(kernel.extent(loop));
    if (loop < kernel.parallel) {
      if (stride_of(kernel, 0, loop) && stride_of(kernel, 1, loop) == 0 && extent >= most_rows)
        std::tie(found.row_loop, most_rows) = std::pair(loop, extent);
    } else if (stride_of(kernel, 0, loop) == size_of(DType::I32) && stride_of(kernel, 1, loop) &&
               kernel.extent(loop).is_constant()) {
      for (int words = found.words + 1; words <= AmxNest::kSide; ++words) {
        if (extent % words == 0) std::tie(found.word_loop, found.words) = std::pair(loop, words);
      }
    }
  }
  if (found.row_loop < 0 || found.words < kFewestWords) return std::nullopt;
  found.row_stride = stride_of(kernel, 0, found.row_loop).value_or(0);
  found.weight_stride = stride_of(kernel, 1, found.word_loop).value_or(0);
  found.columns = fixed_segments(kernel.extent(kernel.vector_loop).value(), AmxNest::kPanels, AmxNest::kSide);
  return found;
}

}  // namespace ingot::cpu
