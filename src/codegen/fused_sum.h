#pragma once

#include "codegen/vector_builder.h"
#include "loops/kernel.h"

namespace ingot::codegen {

// By expression: how many operands and stores it is.
inline std::vector<int> count_users(const loops::Kernel& kernel) {
  std::vector<int> users(kernel.exprs.size());
  for (const loops::Expr& expr : kernel.exprs) {
    for (const int operand : expr.operands) ++users[operand];
  }
  for (const loops::Kernel::Store& store : kernel.stores) ++users[store.value];
  return users;
}

// A sum or difference as one multiply-add, if an operand is a product that has no other user. Otherwise
// empty.
template <class ValueOf>
Vec fused_sum(const loops::Kernel& kernel, const std::vector<int>& users, const loops::Expr& expr,
              const ValueOf& value) {
  const auto is_lone_product = [&](int operand) {
    return kernel.exprs[operand].is(ScalarOp::Mul) && users[operand] == 1;
  };
  const bool subtracts = expr.op == ScalarOp::Sub;
  for (int side = 0; side < 2 && (expr.op == ScalarOp::Add || subtracts) && is_float(expr.dtype); ++side) {
    if (!is_lone_product(expr.operands[side])) continue;
    const std::vector<int>& factors = kernel.exprs[expr.operands[side]].operands;
    Vecs parts{value(factors[0]), value(factors[1]), value(expr.operands[1 - side])};
    if (subtracts) parts[side == 0 ? 2 : 0] = -parts[side == 0 ? 2 : 0];
    return mul_add(parts[0], parts[1], parts[2]);
  }
  return {};
}

}  // namespace ingot::codegen
