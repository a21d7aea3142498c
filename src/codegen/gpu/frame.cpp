#include "codegen/gpu/frame.h"

namespace ingot::codegen {

Vec BlockFrame::all_hold(const Shape& slacks) const {
  Vec all;
  for (const Dim& slack : slacks) {
    if (surely_at_most(0, slack)) continue;
    const Vec holds = dims.emit(slack) >= 0;
    all = all ? all & holds : holds;
  }
  return all ? all : builder.integer(1, DType::Bool);
}

Vecs BlockFrame::unless_else(const Vec& condition, const std::function<Vecs()>& body,
                             const Vecs& otherwise) const {
  llvm::BasicBlock* before = builder.mark();
  const auto scoped = [&] {
    Vecs results;
    dims.scope(before, [&] { results = body(); });
    return results;
  };
  return builder.branch(condition, scoped, [&] { return otherwise; });
}

void BlockFrame::for_each_round(const Dim& wanted, int first_thread,
                                const std::function<void(const Dim&)>& body) const {
  const int64_t in_round = (part.is_spread ? std::max<int64_t>(part.blocks.most(), 1) : 1) * threads;
  dims.fenced([&] {
    const Dim own = (part.is_spread ? block * threads : 0) +
                    bound(floor_mod(thread() - first_thread + threads, threads), threads);
    dims.loop(ceil_div(wanted, in_round), [&](const Dim& round) { body(round * in_round + own); });
  });
}

}  // namespace ingot::codegen
