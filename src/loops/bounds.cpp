#include "loops/bounds.h"

namespace ingot::loops {
namespace {

// So narrow that a sum, or a shift by less than kLongestShift, cannot overflow here.
constexpr int64_t kWidestBound = int64_t{1} << 32;
constexpr int64_t kLongestShift = 30;

struct Bounds {
  int64_t low, high;

  bool is(int64_t value) const { return low == value && high == value; }
};
using KnownBounds = std::vector<std::optional<Bounds>>;

std::optional<Bounds> bounds_of_type(DType dtype) {
  if (dtype == DType::Bool) return Bounds{0, 1};
  if (!is_integer(dtype) || size_of(dtype) == 8) return std::nullopt;
  return Bounds{min_integer(dtype), max_integer(dtype)};
}

// Whether the result of exact arithmetic is also that of the type's, which wraps.
bool fits(const Bounds& exact, DType dtype) {
  const Bounds room =
      bounds_of_type(dtype).value_or(Bounds{is_signed(dtype) ? -kWidestBound : 0, kWidestBound});
  return exact.low >= room.low && exact.high <= room.high;
}

std::optional<Bounds> exact_bounds(const Expr& expr, const KnownBounds& known) {
  if (expr.literal) return Bounds{expr.literal->integer(0), expr.literal->integer(0)};
  if (expr.kind == Expr::Kind::Index && expr.index.is_constant())
    return Bounds{expr.index.value(), expr.index.value()};
  if (expr.kind != Expr::Kind::Apply) return std::nullopt;
  const std::optional<Bounds>& first = known[expr.operands[expr.op == ScalarOp::Select ? 1 : 0]];
  const std::optional<Bounds>& last = known[expr.operands.back()];
  if (!first || !last) return std::nullopt;
  const Bounds a = *first;
  const Bounds b = *last;
  switch (expr.op) {
    case ScalarOp::Cast: return a;
    case ScalarOp::Add: return Bounds{a.low + b.low, a.high + b.high};
    case ScalarOp::Sub: return Bounds{a.low - b.high, a.high - b.low};
    case ScalarOp::Min: return Bounds{std::min(a.low, b.low), std::min(a.high, b.high)};
    case ScalarOp::Max: return Bounds{std::max(a.low, b.low), std::max(a.high, b.high)};
    case ScalarOp::Select: return Bounds{std::min(a.low, b.low), std::max(a.high, b.high)};
    case ScalarOp::Less: return Bounds{a.high < b.low, a.low < b.high};
    case ScalarOp::ShiftLeft:
      if (!b.is(b.low) || b.low < 0 || b.low >= std::min<int64_t>(kLongestShift, bits_of(expr.dtype))) break;
      return Bounds{a.low << b.low, a.high << b.low};
    default: break;
  }
  return std::nullopt;
}

// The operand that the expression always equals, or -1.
int deciding_operand(const Expr& expr, const KnownBounds& known) {
  if (expr.kind != Expr::Kind::Apply) return -1;
  const std::optional<Bounds>& a = known[expr.operands[0]];
  if (!a) return -1;
  if (expr.op == ScalarOp::Select) return a->is(1) ? 1 : a->is(0) ? 2 : -1;
  const std::optional<Bounds>& b = known[expr.operands.back()];
  if (!b || (expr.op != ScalarOp::Min && expr.op != ScalarOp::Max)) return -1;
  const int lesser = a->high <= b->low ? 0 : b->high <= a->low ? 1 : -1;
  return lesser < 0 || expr.op == ScalarOp::Min ? lesser : 1 - lesser;
}

}  // namespace

void drop_decided_tests(Kernel& kernel) {
  KnownBounds known;
  bool changed = false;
  for (Expr& expr : kernel.exprs) {
    if (const int operand = deciding_operand(expr, known); operand >= 0) {
      // A cast to its own type is no instruction.
      expr.op = ScalarOp::Cast;
      expr.operands = {expr.operands[operand]};
      changed = true;
    }
    const std::optional<Bounds> exact = is_float(expr.dtype) ? std::nullopt : exact_bounds(expr, known);
    known.push_back(exact && fits(*exact, expr.dtype) ? exact : bounds_of_type(expr.dtype));
  }
  if (changed) kernel.drop_unused();
}

}  // namespace ingot::loops
