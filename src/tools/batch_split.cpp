#include "tools/batch_split.h"

namespace ingot {

std::optional<BatchSplit> BatchSplit::of(const loops::Program& program) {
  if (!program.chunking || program.chunking->positional || !program.state.empty()) return std::nullopt;
  BatchSplit split(program.chunking->axis, program.chunking->rows);
  const auto mentions_batch = [&](const Dim& size) { return size.mentions(split.axis_.text()); };
  // Or else the size of a part might be invalid.
  if (split.axis_.least() > 1 || std::ranges::any_of(program.conditions, mentions_batch, &Condition::slack))
    return std::nullopt;
  if (!std::ranges::all_of(program.outputs, [&](const loops::Port& port) { return split.cuts(port); }))
    return std::nullopt;
  for (const loops::Port& port : joined(program.inputs, program.outputs)) {
    if (std::ranges::count_if(port.type.shape, mentions_batch) != (split.cuts(port) ? 1 : 0))
      return std::nullopt;
  }
  return split;
}

}  // namespace ingot
