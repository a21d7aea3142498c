// Where a long sum ends its blocks. The choices that would not fit them are undone.
#include "schedule/cpu/tiles.h"

namespace ingot::cpu {
namespace {

// The additions that one total takes in a block. A product's tile has many totals to move, and other
// runtimes' matrix kernels take blocks of this size too.
constexpr int64_t kStepsInSumBlock = 64;
constexpr int64_t kStepsInProductBlock = 256;
// More blocks are added up in float64.
constexpr int64_t kMostNarrowBlocks = 32;

}  // namespace

void plan_blocks(const VectorKernel& kernel, bool reproducible, Tiles& tiles) {
  const DType dtype = kernel.exprs[kernel.reduction->term].dtype;
  if (kernel.reduction->op != ScalarOp::Add || !is_float(dtype) || kernel.mode != Kernel::Mode::Plain ||
      kernel.parallel == kernel.loop_count())
    return;
  const int64_t block = kernel.is_contraction() ? kStepsInProductBlock : kStepsInSumBlock;
  const int innermost = tiles.order.back();
  const int totals = tiles.chains * tiles.folded_steps;  // That share the steps of the innermost loop.
  const auto steps_along = [&](int loop) {
    return ceil_div(kernel.extent(loop),
                    int64_t{loop == kernel.vector_loop ? tiles.lanes : 1} * (loop == innermost ? totals : 1));
  };
  Dim all_steps = 1;
  for (int loop = kernel.parallel; loop < kernel.loop_count(); ++loop) all_steps *= steps_along(loop);
  if (all_steps.most() <= 2 * block) return;

  int depth = kernel.loop_count() - 1;
  int64_t steps_in_trip = 1;
  for (; depth > kernel.parallel; --depth) {
    const Dim inner = steps_along(tiles.order[depth]) * steps_in_trip;
    if (inner.most() > block || (reproducible && (!inner.is_constant() || block % inner.value() != 0))) break;
    steps_in_trip = std::max<int64_t>(inner.most(), 1);
  }
  if (tiles.order[depth] == innermost) {
    int& round = tiles.unroll[innermost];
    if (reproducible && (block % round != 0 || !exact_div(kernel.extent(innermost), round))) round = 1;
    steps_in_trip = std::max(round / totals, 1);
  }
  // A list of nonzeros does not show where a block ends.
  if (reproducible) tiles.skips_zeros = false;
  tiles.blocks = {tiles.order[depth], block / steps_in_trip,
                  all_steps.most() > kMostNarrowBlocks * block ? DType::F64 : dtype};
}

}  // namespace ingot::cpu
