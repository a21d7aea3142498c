#include "passes/passes.h"

#include "ir/rewrite.h"

namespace ingot {

Graph remove_dead_code(const Graph& graph) {
  return rewrite(graph, [](const Site&) { return Value{}; });
}

std::span<const Pass> passes() {
  static constexpr Pass kPasses[] = {
      {"simplify", simplify},
      {"fold-scales", fold_scales},
      {"winograd", use_winograd},
      {"dead-code", remove_dead_code},
  };
  return kPasses;
}

}  // namespace ingot
