#include "tools/tuner.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "passes/passes.h"
#include "support/text_file.h"
#include "tools/cycle_counts.h"

namespace ingot {
namespace {

constexpr int kFormat = 1;
constexpr std::chrono::milliseconds kLeastTimeOfTrial{400};
constexpr int kFewestRounds = 8;
// Anything less may be noise.
constexpr double kLeastGain = 1.015;

struct Timing {
  std::string label;
  double cycles = 0;
};

// By key. A kernel that the inputs did not reach has no cycles.
std::map<std::string, Timing> timings_in(const CycleCounts& counts) {
  std::map<std::string, Timing> timings;
  for (size_t i = 0; i < counts.compiled().counted.size(); ++i) {
    const cpu::Function* function = counts.function_of(i);
    if (!function || function->tuning_key.empty()) continue;
    Timing& timing = timings[function->tuning_key];
    timing = {function->tuning_label, timing.cycles + static_cast<double>(counts.cycles(i))};
  }
  return timings;
}

// They take turns, since a machine's speed drifts.
void race(CycleCounts& a, CycleCounts& b) {
  a.forget();
  const auto end = std::chrono::steady_clock::now() + kLeastTimeOfTrial;
  for (int round = 0; round < kFewestRounds || std::chrono::steady_clock::now() < end; ++round) {
    // The first call of each brings its weights back into the cache.
    for (CycleCounts* each : {&a, &a, &b, &b}) each->sample();
  }
}

}  // namespace

Tuned tune(const Graph& graph, CompileOptions options, const std::vector<Tensor>& inputs) {
  const ShowProgress show = std::exchange(options.show_progress, CompileOptions().show_progress);
  Tuned tuned{std::exchange(options.tuning, {})};
  CycleCounts plain(remove_dead_code(graph), options, inputs);
  plain.sample();
  const auto is_known = [&](const auto& entry) { return tuned.tuning.choices.contains(entry.first); };
  if (std::ranges::all_of(timings_in(plain), is_known)) return tuned;
  std::map<std::string, double> gains;
  cpu::Tuning best;
  for (size_t trial = 1; trial < std::size(cpu::kVariants); ++trial) {
    show(trial - 1, std::size(cpu::kVariants), "tuning");
    options.tuning.trial = trial;
    CycleCounts other(remove_dead_code(graph), options, inputs);
    race(plain, other);
    const std::map<std::string, Timing> before = timings_in(plain);
    for (const auto& [key, timing] : timings_in(other)) {
      const Timing& own = before.at(key);
      double& most = gains.try_emplace(key, kLeastGain).first->second;
      if (timing.label == own.label || own.cycles <= most * timing.cycles) continue;
      most = own.cycles / timing.cycles;
      best.choices[key] = timing.label;
    }
  }

  // The best of many noisy trials flatters, so each choice must win once more.
  options.tuning = best;
  CycleCounts chosen(remove_dead_code(graph), options, inputs);
  race(plain, chosen);
  const std::map<std::string, Timing> after = timings_in(chosen);
  double saved = 0;
  for (const auto& [key, own] : timings_in(plain)) {
    const Timing& other = after.at(key);
    const bool wins = other.label != own.label && own.cycles > kLeastGain * other.cycles;
    tuned.tuning.choices[key] = wins ? other.label : own.label;
    ++tuned.kernels;
    tuned.changed += wins ? 1 : 0;
    saved += wins ? own.cycles - other.cycles : 0;
  }
  tuned.share_saved = saved / std::max(plain.all_cycles(), 1.0);
  return tuned;
}

cpu::Tuning read_tuning(const std::filesystem::path& path) {
  try {
    const auto json = nlohmann::json::parse(typed_text(path));
    require(json.at("format") == kFormat, "{} is of a later Ingot; make it again with --tune", path.string());
    return {json.at("choices")};
  } catch (const nlohmann::json::exception& error) {
    fail("{} is no file that --tune wrote: {}", path.string(), error.what());
  }
}

std::string to_json(const cpu::Tuning& tuning) {
  return nlohmann::ordered_json{{"format", kFormat}, {"choices", tuning.choices}}.dump(
             1, ' ', false, nlohmann::json::error_handler_t::replace) +
         '\n';
}

}  // namespace ingot
