#include "schedule/cpu/sparse_rows.h"

#include "schedule/long_sums.h"

namespace ingot::cpu {
namespace {

// Fewer would wait on their own latency, and more not fit the registers.
constexpr int64_t kFewestVectors = 7;
constexpr int64_t kBestVectors = 8;
constexpr int64_t kMostVectors = 12;
constexpr int64_t kShortestSlab = 48;
constexpr int64_t kMostSlabs = 72;  // Their words are on the stack.
constexpr int64_t kFewestSparseRows = 12;

// Whether each loop of the sum moves all rows alike.
bool has_plain_steps(const VectorKernel& kernel) {
  for (int loop = kernel.parallel; loop < kernel.loop_count(); ++loop) {
    const std::optional<Dim> stride = kernel.factor(0).index.coefficient_of(kernel.name(loop));
    const auto is_mentioned = [&](const Dim& other) { return stride->mentions(other.text()); };
    if (!kernel.extent(loop).is_constant() || !stride || std::ranges::any_of(kernel.loops, is_mentioned))
      return false;
  }
  return kernel.factor(0).index.coefficient_of(kernel.name(kernel.loop_count() - 1)) == Dim(1);
}

}  // namespace

// Wider vectors would need a slab that is larger than the cache.
std::optional<SparseRows> sparse_rows(const VectorKernel& kernel, const Cpu& cpu) {
  const int column = kernel.vector_loop;
  if (!kernel.sparse || cpu.vector_bytes != 32 || kernel.decodes || !kernel.has_panels() ||
      !kernel.lookups.empty() || kernel.has_checks() || kernel.parallel == kernel.loop_count() ||
      !kernel.extent(column).is_constant() || kernel.factor(0).index.mentions(kernel.name(column)) ||
      !has_plain_steps(kernel))
    return std::nullopt;
  SparseRows found{kernel};
  Dim rows = 1;
  for (int loop = 0; loop < kernel.parallel; ++loop) {
    if (loop == column) continue;
    if (kernel.factor(1).index.mentions(kernel.name(loop))) return std::nullopt;
    found.row_loops.push_back(loop);
    rows *= kernel.extent(loop);
  }

  const int lanes = cpu.vector_bytes / size_of(DType::F32);
  const int64_t vectors = ceil_div(kernel.extent(column), lanes).value();
  const int64_t channels = kernel.extent(kernel.loop_count() - 1).value();
  const int64_t slabs = ceil_div(channels, SparseRows::kSlabSteps).value();
  const int64_t steps = typical_steps(kernel);
  const bool has_blocks = needs_blocks(steps, steps_in_block(kernel));
  if (estimate(rows) < kFewestSparseRows || vectors < kFewestVectors || channels < kShortestSlab * slabs ||
      steps / channels * slabs > kMostSlabs ||
      (has_blocks && steps > channels && channels % SparseRows::kSlabSteps != 0))
    return std::nullopt;
  found.slabs_in_block = has_blocks ? steps_in_block(kernel) / SparseRows::kSlabSteps : 0;
  const int64_t panels = ceil_div(vectors, 2 * ceil_div(vectors, kMostVectors)).value();
  found.columns =
      fixed_segments(kernel.extent(column).value(),
                     static_cast<int>(vectors % kBestVectors == 0 ? kBestVectors : 2 * panels), lanes);
  return found;
}

}  // namespace ingot::cpu
