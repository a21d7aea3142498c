#include "schedule/cpu/tuning.h"

#include <fmt/ranges.h>

#include "loops/repairs.h"

namespace ingot::cpu {

Variant Tuning::variant_for(const VectorKernel& kernel, const Cpu& cpu, bool reproducible) const {
  const std::string key = choices.empty() && trial == 0 ? "" : tuning_key(kernel, cpu);
  if (key.empty()) return {};
  const auto chosen = choices.find(key);
  if (chosen == choices.end()) return kVariants[trial];
  for (const Variant& variant : kVariants) {
    if (tuning_label(kernel, choose_tiles(kernel, cpu, reproducible, variant)) == chosen->second)
      return variant;
  }
  return {};
}

std::string tuning_key(const VectorKernel& kernel, const Cpu& cpu) {
  if (!kernel.reduction || repair_in(kernel)) return "";
  Shape addresses;
  const std::vector<bool> inside = kernel.inside_reduction();
  for (size_t i = 0; i < inside.size(); ++i) {
    if (inside[i] && kernel.exprs[i].kind == Expr::Kind::Load) addresses.push_back(kernel.exprs[i].index);
  }
  return fmt::format("{}: {}, {} operations, reading {}", cpu.name, heading(kernel), kernel.exprs.size(),
                     addresses);
}

std::string tuning_label(const VectorKernel& kernel, const Tiles& tiles) {
  std::vector<std::string> loops;
  for (const int loop : part(tiles.order, 0, kernel.parallel))
    loops.push_back(fmt::format("{} by {}", kernel.name(loop), tiles.unroll[loop]));
  return fmt::format("{}{}", fmt::join(loops, ", "), tiles.prefetch.lines > 0 ? ", fetching ahead" : "");
}

}  // namespace ingot::cpu
