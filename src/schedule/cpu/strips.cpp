#include "schedule/cpu/strips.h"

#include "schedule/cpu/attention.h"

namespace ingot::cpu {
namespace {

// The chain from the first of the steps on that gains most.
std::optional<Chain> best_chain(Routine& routine, const std::map<int, Traffic>& traffic,
                                std::span<Step> steps) {
  const auto* first = std::get_if<Kernel>(steps.data());
  const auto is_large = [&](const Kernel::Store& store) {
    return estimate(routine.buffers[store.buffer].bytes) >= kStripBytes / 4;
  };
  if (!first || std::ranges::none_of(first->stores, is_large)) return std::nullopt;
  std::optional<Chain> best;
  for (int loop = 0; loop < first->parallel && !best; ++loop) {
    Chain chain(routine, traffic, first->extent(loop));
    for (Step& step : steps.first(std::min(steps.size(), kMostKernelsInStrips))) {
      if (!chain.extend(step, loop)) break;
      if (chain.gain() > 0 && (!best || chain.gain() >= best->gain())) best = chain;
    }
  }
  return best;
}

}  // namespace

void cut_into_strips(Routine& routine) {
  const std::map<int, Traffic> traffic = traffic_in(routine.steps);
  for_each_list(routine.steps, [&](Steps& steps, int) {
    cut_attention(steps, routine, traffic);
    Steps all = std::exchange(steps, {});
    for (std::span<Step> rest = all; !rest.empty();) {
      const std::optional<Chain> chain = best_chain(routine, traffic, rest);
      steps.push_back(chain ? Step(chain->cut(rest.first(chain->length()), chain->best_length(), "$start"))
                            : std::move(rest.front()));
      rest = rest.subspan(chain ? chain->length() : 1);
    }
  });
}

}  // namespace ingot::cpu
