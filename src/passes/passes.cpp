#include "passes/passes.h"

namespace ingot {

std::span<const Pass> passes() {
  static constexpr Pass kPasses[] = {
      {"simplify", simplify},
      {"spread-checks", spread_checks},
      {"indexing", simplify_indexing},
      {"hoist", hoist_from_loops},
      {.name = "fold-scales", .run = fold_scales, .makes_weights = true},
      {.name = "project-early", .run = project_early, .makes_weights = true},
      {.name = "fold-tables", .run = fold_tables, .makes_weights = true},
      {"merge-loops", merge_loops},
      {.name = "softmax", .run = simplify_softmax, .suits_only_cpus = true},
      {.name = "winograd", .run = use_winograd, .suits_only_cpus = true, .makes_weights = true},
      {"dead-code", remove_dead_code},
  };
  return kPasses;
}

}  // namespace ingot
