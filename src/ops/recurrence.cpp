#include "ops/recurrence.h"

#include "ops/indexing.h"
#include "ops/maths.h"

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

Values LstmCell::step(const std::function<Value(Gate)>& sum_of, Value memory) const {
  const auto open = [&](Gate gate) {
    const Value total = sum_of(gate);
    return activate(gate, peepholes[gate] ? total + peepholes[gate] * memory : total);
  };
  const Value admit = coupled == kInput ? 1 - open(kForget) : open(kInput);
  const Value added = admit * open(kCandidate);
  memory = (coupled == kForget ? 1 - admit : open(kForget)) * memory + added;
  if (memory_bound > 0) memory = clip(memory, -memory_bound, memory_bound);
  const Value shown = activate_memory(memory);
  return {open(kOutput) * shown, memory};
}

}  // namespace ingot
