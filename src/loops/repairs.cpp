#include "loops/repairs.h"

#include <cmath>

#include "ir/fold.h"

namespace ingot::loops {

bool is_repair(Value value) {
  return value.is(ScalarOp::Select) && value.operand(2).as<Contract>() &&
         value.operand(0).is(ScalarOp::Less) && is_number(value.operand(0).operand(1), HUGE_VAL);
}

const Expr* repair_in(const Kernel& kernel) {
  const auto is_total = [&](int expr) { return kernel.exprs[expr].kind == Expr::Kind::Total; };
  const auto choice = std::ranges::find_if(kernel.exprs, [&](const Expr& expr) {
    return expr.is(ScalarOp::Select) && is_total(expr.operands[2]);
  });
  if (choice == kernel.exprs.end() || !kernel.is_contraction()) return nullptr;
  const Expr& test = kernel.exprs[choice->operands[0]];
  if (!test.is(ScalarOp::Less)) return nullptr;
  const std::optional<Tensor>& limit = kernel.exprs[test.operands[1]].literal;
  const int total = choice->operands[2];
  // A factor's lookup may hold a check, which must always run.
  const auto looks_up = [&](int side) { return kernel.looks_up(kernel.factor(side).index); };
  const bool repairs = limit && limit->real(0) == HUGE_VAL && kernel.users_of(total).size() == 1 &&
                       !is_total(choice->operands[1]) &&
                       std::ranges::count(kernel.stores, total, &Kernel::Store::value) == 0 && !looks_up(0) &&
                       !looks_up(1);
  return repairs ? &*choice : nullptr;
}

}  // namespace ingot::loops
