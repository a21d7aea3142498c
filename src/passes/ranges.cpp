#include "passes/ranges.h"

namespace ingot {
namespace {

constexpr int kDeepestRange = 16;
// These keep the bounds' own arithmetic from overflowing.
constexpr int64_t kWidestRange = int64_t{1} << 42;
constexpr int64_t kLargestRangeFactor = 1 << 20;

}  // namespace

std::optional<Range> RangeFinder::of(Value value, int depth) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (depth > kDeepestRange || (value.dtype() != DType::I32 && value.dtype() != DType::I64))
    return std::nullopt;
  std::optional<Range> range = work_out(value, depth + 1);
  const int64_t limit = value.dtype() == DType::I32 ? limits::kAxisSize : kWidestRange;
  if (range && (range->low.least() < -limit || range->high.most() > limit)) range.reset();
  return known_[value] = range;
}

bool RangeFinder::within(Value value, const Dim& extent) {
  const std::optional<Range> range = of(value);
  return range && surely_at_most(0, range->low) && surely_at_most(range->high + 1, extent);
}

std::optional<Range> RangeFinder::work_out(Value value, int depth) {
  if (const auto* constant = value.as<Constant>(); constant && constant->value.size() > 0) {
    const auto [low, high] = std::ranges::minmax(constant->value.integers());
    return Range{low, high};
  }
  if (const auto* sizes = value.as<Sizes>(); sizes && sizes->elements.size() == 1)
    return Range{sizes->elements[0], sizes->elements[0]};
  if (value.as<Iota>()) return Range{0, value.dim(0) - 1};
  if (value.as<TopK>()) return Range{0, value.operand(0).dim(-1) - 1};
  if (value.as<View>() || value.as<Reshape>() || value.is(ScalarOp::Cast)) return of(value.operand(0), depth);
  if (!value.is(ScalarOp::Add) && !value.is(ScalarOp::Sub) && !value.is(ScalarOp::Mul)) return std::nullopt;
  const std::optional<Range> a = of(value.operand(0), depth);
  const std::optional<Range> b = a ? of(value.operand(1), depth) : a;
  if (!a || !b) return std::nullopt;
  if (value.is(ScalarOp::Add)) return Range{a->low + b->low, a->high + b->high};
  if (value.is(ScalarOp::Sub)) return Range{a->low - b->high, a->high - b->low};
  if (a->low.least() < 0 || b->low.least() < 0 || b->high.most() > kLargestRangeFactor) return std::nullopt;
  return Range{a->low * b->low, a->high * b->high};
}

}  // namespace ingot
