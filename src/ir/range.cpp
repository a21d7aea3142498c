#include "ir/range.h"

namespace ingot {
namespace {

// These keep the bounds' own arithmetic from overflowing, and short.
constexpr int64_t kLargestCoefficient = int64_t{1} << 38;
constexpr int kFactorBits = 20;
constexpr size_t kMostTerms = 8;

bool is_modest(const Range& range, int64_t largest) {
  const auto fits = [&](int64_t number) { return number >= -largest && number <= largest; };
  return std::ranges::all_of(std::array{range.low, range.high}, [&](const Dim& bound) {
    return fits(bound.constant_term()) && bound.terms().size() <= kMostTerms &&
           std::ranges::all_of(bound.terms(), fits, &Dim::Term::coefficient);
  });
}

KnownRange times(const Range& a, const Range& b) {
  if (!is_modest(b, 1 << kFactorBits) || b.low.least() < 0) return std::nullopt;
  if (b.low == b.high || a.low.least() >= 0) return Range{a.low * b.low, a.high * b.high};
  return std::nullopt;
}

// In arithmetic that does not wrap.
KnownRange exact_range(ScalarOp op, const Range& a, const Range& b, DType dtype) {
  // A minimum of formulas would double their length at each step.
  const auto lesser = [](const Dim& x, const Dim& y) {
    return surely_at_most(x, y) ? x : surely_at_most(y, x) ? y : Dim(std::min(x.least(), y.least()));
  };
  const auto greater = [&](const Dim& x, const Dim& y) { return -lesser(-x, -y); };
  switch (op) {
    case ScalarOp::Cast: return a;
    case ScalarOp::Add: return Range{a.low + b.low, a.high + b.high};
    case ScalarOp::Sub: return Range{a.low - b.high, a.high - b.low};
    case ScalarOp::Mul: return times(a, b);
    case ScalarOp::Min: return Range{lesser(a.low, b.low), surely_at_most(a.high, b.high) ? a.high : b.high};
    case ScalarOp::Max: return Range{surely_at_most(b.low, a.low) ? a.low : b.low, greater(a.high, b.high)};
    case ScalarOp::Select: return Range{lesser(a.low, b.low), greater(a.high, b.high)};
    case ScalarOp::Less: return Range{surely_at_most(a.high + 1, b.low), !surely_at_most(b.high, a.low)};
    case ScalarOp::ShiftLeft: {
      const int64_t count = b.low.constant_term();
      if (!b.is(count) || count < 0 || count > std::min(kFactorBits, bits_of(dtype) - 1)) return std::nullopt;
      return times(a, {1 << count, 1 << count});
    }
    default: return std::nullopt;
  }
}

}  // namespace

KnownRange range_in(DType dtype, const KnownRange& exact) {
  if (is_float(dtype)) return std::nullopt;
  // The bounds of a size saturate at the ends of int64.
  const bool is_wide = size_of(dtype) == 8;
  const int64_t low = !is_signed(dtype) ? 0 : is_wide ? -INT64_MAX + 1 : min_integer(dtype);
  const int64_t high = dtype == DType::Bool ? 1 : is_wide ? INT64_MAX - 1 : max_integer(dtype);
  if (exact && is_modest(*exact, kLargestCoefficient) && exact->low.least() >= low &&
      exact->high.most() <= high)
    return exact;
  return is_wide ? std::nullopt : KnownRange({low, high});
}

KnownRange range_of(ScalarOp op, const std::vector<KnownRange>& operands, DType dtype) {
  const KnownRange& a = operands[op == ScalarOp::Select ? 1 : 0];
  const KnownRange& b = operands.back();
  return range_in(dtype, a && b ? exact_range(op, *a, *b, dtype) : std::nullopt);
}

}  // namespace ingot
