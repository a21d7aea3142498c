#include "ir/primitives.h"
#include "support/error.h"

namespace ingot {

Type Check::infer(const std::vector<Type>& operands) const {
  require(operands.at(0).dtype == DType::Bool, "a condition must be bool, not {}", operands[0].dtype);
  return operands[0];
}

Tensor Check::evaluate(const Evaluation& context) const {
  const Tensor& holds = context.operands[0];
  walk<1>(context.shape, {holds.strides()}, [&](const auto& at) { context.failed |= !holds.integer(at[0]); });
  return holds;
}

std::string Check::attributes() const { return cause; }

}  // namespace ingot
