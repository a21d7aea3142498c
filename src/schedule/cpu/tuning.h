#pragma once

#include <map>

#include "schedule/cpu/tiles.h"

namespace ingot::cpu {

// What `--tune` tries. The first is the cost model's choice.
inline constexpr Variant kVariants[] = {
    {}, {.turns_order = true}, {.turns_prefetch = true}, {1}, {2}, {3}, {4}, {1, true}, {2, true}};

// Choices that were measured, and overrule the cost model.
struct Tuning {
  std::map<std::string, std::string> choices;  // From tuning_key() to tuning_label().
  size_t trial = 0;                            // The place in kVariants that the other kernels take.

  // A choice that is none of the kernel's variants is ignored, so a stale one can only cost speed.
  Variant variant_for(const VectorKernel& kernel, const Cpu& cpu, bool reproducible) const;
};

// Kernels with one key should be scheduled alike. It holds no weight, so it survives retraining. Empty if
// there is nothing to choose.
std::string tuning_key(const VectorKernel& kernel, const Cpu& cpu);
std::string tuning_label(const VectorKernel& kernel, const Tiles& tiles);

}  // namespace ingot::cpu
