#include "schedule/cpu/hints.h"

#include "ir/exactness.h"
#include "loops/repairs.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kFewestSkippedWeights = 4096;
// Every step of the sum rounds at the size of the bias, which must not show.
constexpr double kLargestStartingBias = 16;

bool is_rectified(const Kernel& kernel, int number, const std::vector<bool>& rectified) {
  const Expr& expr = kernel.exprs[number];
  if (expr.kind == Expr::Kind::Load) return rectified[expr.buffer];
  if (expr.kind == Expr::Kind::Total)
    return kernel.reduction->op == ScalarOp::Max && is_rectified(kernel, kernel.reduction->term, rectified);
  return std::ranges::any_of(expr.operands, [&](int operand) {
    const std::optional<Tensor>& literal = kernel.exprs[operand].literal;
    return expr.is(ScalarOp::Max) ? literal && literal->real(0) == 0
                                  : expr.is(ScalarOp::Min) && is_rectified(kernel, operand, rectified);
  });
}

bool gains_from_zeros(const Kernel& kernel, const Routine& routine, const std::vector<bool>& rectified) {
  if (!kernel.is_contraction() || repair_in(kernel)) return false;

  const std::optional<Tensor>& weights = routine.buffers[kernel.factor(1).buffer].constant;
  return rectified[kernel.factor(0).buffer] && weights && weights->dtype() == DType::F32 &&
         weights->size() >= kFewestSkippedWeights && all_within(*weights, std::numeric_limits<float>::max());
}

}  // namespace

void mark_sparse_inputs(Routine& routine) {
  std::vector<bool> rectified(routine.buffers.size());
  for_each_kernel(routine.steps, [&](Kernel& kernel) {
    kernel.sparse = gains_from_zeros(kernel, routine, rectified);
    for (const Kernel::Store& store : kernel.stores)
      rectified[store.buffer] = rectified[store.buffer] || is_rectified(kernel, store.value, rectified);
  });
}

void start_from_bias(Kernel& kernel, const Routine& routine) {
  if (!kernel.is_contraction()) return;
  const auto total = static_cast<int>(std::ranges::find(kernel.exprs, Expr::Kind::Total, &Expr::kind) -
                                      kernel.exprs.begin());
  const std::vector<int> users = kernel.users_of(total);
  if (users.size() != 1 || !kernel.exprs[users[0]].is(ScalarOp::Add) ||
      std::ranges::count(kernel.stores, total, &Kernel::Store::value) > 0)
    return;
  Expr& sum = kernel.exprs[users[0]];
  const int bias = sum.operands[sum.operands[0] == total ? 1 : 0];
  if (kernel.exprs[bias].kind != Expr::Kind::Load) return;
  const std::optional<Tensor>& values = routine.buffers[kernel.exprs[bias].buffer].constant;
  if (!values || (is_float(sum.dtype) && !all_within(*values, kLargestStartingBias))) return;
  // Each step would round a sum that the model may have exact.
  const auto holds_trained = [&](int side) {
    const std::optional<Tensor>& weights = routine.buffers[kernel.factor(side).buffer].constant;
    return weights && is_trained(*weights);
  };
  if (is_float(sum.dtype) && !holds_trained(0) && !holds_trained(1)) return;
  kernel.reduction->start = bias;
  sum = kernel.exprs[total];
  kernel.drop_unused();
}

void mark_far_weights(const Routine& routine, const Dim& scratch_bytes, Plan& plan) {
  if (plan.weights.bytes() + estimate(scratch_bytes) <= kMachine.mostly_near_bytes()) return;
  const auto mark = [&](const Steps& steps) {
    for (const Step& step : steps) {
      if (const auto* kernel = std::get_if<Kernel>(&step))
        plan.vectors.at(kernel).far_weights = kernel->is_contraction() && !repair_in(*kernel);
    }
  };
  mark(routine.steps);
  // Inside other loops, weights stay near from one round to the next.
  for (const Step& step : routine.steps) {
    if (const auto* strips = std::get_if<Strips>(&step); strips && strips->has_far_weights)
      mark(strips->body);
  }
}

}  // namespace ingot::cpu
