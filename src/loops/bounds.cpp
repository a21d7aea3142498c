#include "loops/bounds.h"

#include "ir/range.h"

namespace ingot::loops {
namespace {

KnownRange range_of(const Expr& expr, const std::vector<KnownRange>& known) {
  if (is_float(expr.dtype)) return std::nullopt;
  if (expr.literal) return range_in(expr.dtype, Range{expr.literal->integer(0), expr.literal->integer(0)});
  if (expr.kind == Expr::Kind::Index && expr.index.is_constant())
    return range_in(expr.dtype, Range{expr.index, expr.index});
  if (expr.kind != Expr::Kind::Apply) return range_in(expr.dtype, std::nullopt);
  std::vector<KnownRange> operands;
  for (const int operand : expr.operands) operands.push_back(known[operand]);
  return ingot::range_of(expr.op, operands, expr.dtype);
}

// The operand that the expression always equals, or -1.
int deciding_operand(const Expr& expr, const std::vector<KnownRange>& known) {
  if (expr.kind != Expr::Kind::Apply) return -1;
  const KnownRange& a = known[expr.operands[0]];
  if (!a) return -1;
  if (expr.op == ScalarOp::Select) return a->is(1) ? 1 : a->is(0) ? 2 : -1;
  const KnownRange& b = known[expr.operands.back()];
  if (!b || (expr.op != ScalarOp::Min && expr.op != ScalarOp::Max)) return -1;
  const int lesser = surely_at_most(a->high, b->low) ? 0 : surely_at_most(b->high, a->low) ? 1 : -1;
  return lesser < 0 || expr.op == ScalarOp::Min ? lesser : 1 - lesser;
}

}  // namespace

void drop_decided_tests(Kernel& kernel) {
  std::vector<KnownRange> known;
  bool changed = false;
  for (Expr& expr : kernel.exprs) {
    if (const int operand = deciding_operand(expr, known); operand >= 0) {
      // A cast to its own type is no instruction.
      expr.op = ScalarOp::Cast;
      expr.operands = {expr.operands[operand]};
      changed = true;
    }
    known.push_back(range_of(expr, known));
  }
  if (changed) kernel.drop_unused();
}

}  // namespace ingot::loops
