#include "passes/ranges.h"

#include "support/overloaded.h"

namespace ingot {

KnownRange RangeFinder::of(Value value, int depth) {
  constexpr int kDeepest = 16;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (depth > kDeepest || is_float(value.dtype())) return std::nullopt;
  const KnownRange exact = work_out(value, depth + 1);
  // A condition keeps the positions of a TopK from wrapping.
  return known_[value] = value.as<TopK>() ? exact : range_in(value.dtype(), exact);
}

bool RangeFinder::within(Value value, const Dim& extent) {
  const KnownRange range = of(value);
  return range && surely_at_most(0, range->low) && surely_at_most(range->high + 1, extent);
}

KnownRange RangeFinder::work_out(Value value, int depth) {
  const Overloaded range{
      [](const Constant& constant) -> KnownRange {
        const Tensor& numbers = constant.value;
        if (numbers.size() == 0 || numbers.is_outsized()) return std::nullopt;
        int64_t low = INT64_MAX, high = INT64_MIN;
        walk<1>(numbers.shape(), {numbers.strides()}, [&](const auto& at) {
          const int64_t number = numbers.integer(at[0]);
          low = std::min(low, number);
          high = std::max(high, number);
        });
        return Range{low, high};
      },
      [](const Sizes& sizes) {
        return sizes.elements.size() == 1 ? KnownRange({sizes.elements[0], sizes.elements[0]}) : std::nullopt;
      },
      [](const Iota& iota) { return KnownRange({0, iota.extent - 1}); },
      [&](const TopK&) { return KnownRange({0, value.operand(0).dim(-1) - 1}); },
      [&](const OneOf<View, Reshape> auto&) { return of(value.operand(0), depth); },
      [&](const Elementwise& op) {
        std::vector<KnownRange> operands;
        for (const Value operand : value.node->operands) operands.push_back(of(operand, depth));
        return range_of(op.op, operands, value.dtype());
      },
      [](const OneOf<Parameter, Concat, Reduce, Scan, Contract, Gather, Scatter, Forest, Procedure, Measure,
                     Check, If, Loop> auto&) { return KnownRange(); }};
  return std::visit(range, value.node->primitive);
}

}  // namespace ingot
