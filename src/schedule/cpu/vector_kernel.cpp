#include "schedule/cpu/vector_kernel.h"

#include "loops/printer.h"

namespace ingot::cpu {

int transposing_loop(const Kernel& kernel, const Dim& address, int lane_loop) {
  const std::optional<Dim> stride =
      lane_loop < 0 ? std::nullopt : address.coefficient_of(kernel.name(lane_loop));
  if (!stride || stride->most() <= kMachine.widest_shuffled_stride || kernel.looks_up(address)) return -1;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    if (address.coefficient_of(kernel.name(loop)) == Dim(1) &&
        estimate(kernel.extent(loop)) >= kTransposedColumns)
      return loop;
  }
  return -1;
}

std::string heading(const VectorKernel& kernel) {
  return loops::heading(kernel, [&](int loop) { return loop == kernel.vector_loop ? "(vector)" : ""; }) +
         (kernel.far_weights ? " from afar" : "");
}

int64_t typical_steps(const Kernel& kernel) {
  int64_t steps = 1;
  for (int loop = kernel.parallel; loop < kernel.loop_count(); ++loop) steps *= estimate(kernel.extent(loop));
  return steps;
}

Dim rows_of_product(const Kernel& kernel) {
  Dim rows = 1;
  for (int loop = 0; loop < kernel.parallel; ++loop)
    rows *= kernel.factor(1).index.mentions(kernel.name(loop)) ? 1 : kernel.extent(loop);
  return rows;
}

}  // namespace ingot::cpu
