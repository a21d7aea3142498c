#include "ops/recurrence.h"

#include "ops/indexing.h"

namespace ingot {

Recurred recur(const Recurrence& recurrence, const Cell& cell) {
  const Dim steps = recurrence.inputs.dim(1);
  const size_t count = recurrence.states.size();
  const Value lengths = recurrence.lengths
                            ? expand_dims(cast(checked_index(recurrence.lengths, steps + 1), DType::I64), 1)
                            : Value{};
  Values carried = recurrence.states;
  if (recurrence.keeps_history) {
    const Value first = carried.front();
    carried.push_back(zeros({first.dtype(), {first.dim(0), steps, first.dim(1)}}));
  }
  carried = repeat(steps, carried, [&](Value turn, const Values& now) {
    const Value step = recurrence.backwards ? size_scalar(steps - 1, DType::I64) - turn : turn;
    Values next = cell(gather(recurrence.inputs, {step}, 1), part(now, 0, count));
    Value output = next.front();
    if (lengths) {
      output = select(step < lengths, output, 0);
      for (size_t i = 0; i < count; ++i) next[i] = select(step < lengths, next[i], now[i]);
    }
    if (recurrence.keeps_history) next.push_back(scatter(now.back(), output, {step}, std::nullopt, 1));
    return next;
  });
  return {part(carried, 0, count), recurrence.keeps_history ? carried.back() : Value{}};
}

}  // namespace ingot
