#pragma once

#include "mlgo/training_log.h"

// What is particular to register eviction. A column stands for a register to clear; the last, for evicting
// nothing.
namespace ingot::mlgo {

// Clang does not tell what its heuristic would do. This rule follows it closely enough to start training
// from.
int64_t imitate_eviction_heuristic(const Layout& features, std::string_view observation);

// Throws an Error for a column that is masked, on which clang would crash.
void check_eviction(const Layout& features, std::string_view observation, int64_t column);

// Reads what plugins/reward.cc wrote.
Rewards read_rewards(const std::filesystem::path& file);

}  // namespace ingot::mlgo
