#include "schedule/cpu/plan.h"

#include "loops/printer.h"
#include "loops/verifier.h"
#include "schedule/arena.h"
#include "schedule/cpu/arena.h"
#include "schedule/cpu/chunk_rows.h"
#include "schedule/cpu/hints.h"
#include "schedule/cpu/layouts.h"
#include "schedule/cpu/strips.h"
#include "schedule/cpu/vectorize.h"
#include "support/error.h"

namespace ingot::cpu {
namespace {

void verify_vectors(const VectorKernel& kernel) {
  expect(kernel.vector_loop < kernel.loop_count(), "the vector loop exists");
  for (const int load : kernel.padded_loads)
    expect(kernel.exprs.at(load).kind == Expr::Kind::Load, "only loads are padded");
  if (!kernel.lanes_hold_results()) return;
  for (const Kernel::Store& store : kernel.stores)
    expect(store.address.mentions(kernel.name(kernel.vector_loop)), "lanes store to different addresses");
}

}  // namespace

loops::Preferences preferences() {
  // In a kernel of its own an activation has all the registers, fills its vectors whatever the layer's width,
  // and is emitted once and not for each shape of tile.
  return {.rows_in_chunk = choose_chunk_rows, .most_results_before_maths = 16 * kMachine.lanes};
}

Plan make_plan(Program program, const PlanOptions& options) {
  Plan plan(std::move(program));
  for (const Program::StateSlot& slot : plan.state)
    plan.initial_state.push_back(plan.weights.add(slot.initial));
  Packer packer(plan);
  const int64_t record_bytes =
      plan.measures.empty() ? 0 : aligned_size(plan.record_bytes(), kMachine.cache_line).value();
  for (Routine* routine : plan.routines()) {
    cut_into_strips(*routine);
    mark_sparse_inputs(*routine);
    choose_layouts(*routine, plan.weights, options);
    plan_forests(*routine, plan.forests);
    vectorize(*routine, plan, packer, options);
    const Dim scratch_bytes = assign_scratch(*routine, record_bytes);
    mark_far_weights(*routine, scratch_bytes, plan);
    plan.scratch_bytes = max(plan.scratch_bytes, scratch_bytes);
  }
  plan.scratch_bytes = assign_common(plan, plan.scratch_bytes);
  if (!plan.checks.empty()) plan.scratch_bytes = max(plan.scratch_bytes, kMachine.cache_line);
  if (WeightsFile::is_needed_for(plan.weights)) plan.weights_file.emplace(plan.weights);
  return plan;
}

void verify(const Plan& plan) {
  loops::verify(plan);
  for (const Routine* routine : plan.routines()) {
    for_each_step(routine->steps, [&](const Step& step) {
      const auto* kernel = std::get_if<Kernel>(&step);
      expect(!kernel || plan.vectors.contains(kernel), "every kernel has its vectors");
      if (kernel) verify_vectors(plan.with_vectors(*kernel));
    });
    for (const int used : buffers_in(routine->steps)) {
      const Buffer& buffer = routine->buffers[used];
      expect(buffer.kind != Buffer::Kind::Weights ||
                 (!buffer.constant && buffer.offset.value() <= plan.weights.bytes()),
             "every constant has its place in the weights");
    }
    verify_scratch(*routine);
  }
}

std::string to_string(const Plan& plan) {
  return fmt::format("{} bytes of weights, {} of state, {} of scratch\n", plan.weights.bytes(),
                     plan.state_bytes, plan.scratch_bytes) +
         loops::to_string(plan,
                          {[&](const Kernel& kernel) { return heading(plan.with_vectors(kernel)); }, true});
}

}  // namespace ingot::cpu
