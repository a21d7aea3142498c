#include "mlgo/eviction.h"

#include <cmath>
#include <cstring>

#include "support/error.h"
#include "support/file.h"

namespace ingot::mlgo {
namespace {

template <class T>
std::vector<T> columns_of(const Layout& features, std::string_view observation, std::string_view name) {
  const std::string_view bytes =
      features.find(observation, name, std::is_same_v<T, float> ? "float" : "int64_t");
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

}  // namespace

int64_t imitate_eviction_heuristic(const Layout& features, std::string_view observation) {
  const auto mask = columns_of<int64_t>(features, observation, "mask");
  const auto is_free = columns_of<int64_t>(features, observation, "is_free");
  const auto is_hint = columns_of<int64_t>(features, observation, "is_hint");
  const auto broken_hints = columns_of<float>(features, observation, "nr_broken_hints");
  const auto density = columns_of<float>(features, observation, "use_def_density");
  for (const size_t size : {is_free.size(), is_hint.size(), broken_hints.size(), density.size()})
    require(size == mask.size(), "clang's eviction features differ in length");

  const size_t nothing = mask.size() - 1;
  const bool must_evict = !mask[nothing] || std::isnan(density[nothing]);
  const auto cost = [&](size_t column) {
    return std::pair(broken_hints[column], std::isnan(density[column]) ? INFINITY : density[column]);
  };
  size_t best = nothing;
  for (size_t column = 0; column < nothing; ++column) {
    if (!mask[column] || !(must_evict || is_free[column] || density[column] < density[nothing])) continue;
    if (best != nothing && cost(column) >= cost(best)) continue;
    best = column;
    if (is_hint[column]) break;
  }
  return static_cast<int64_t>(best);
}

void check_eviction(const Layout& features, std::string_view observation, int64_t column) {
  const auto mask = columns_of<int64_t>(features, observation, "mask");
  require(column >= 0 && column < std::ssize(mask) && mask[column],
          "the policy chose the column {}, which `mask` rules out", column);
}

Rewards read_rewards(const std::filesystem::path& file) {
  const std::string records = std::filesystem::exists(file) ? File(file).contents() : "";
  Rewards rewards;
  for (size_t at = 0; at < records.size();) {
    const std::string name(records.c_str() + at);
    at += name.size() + 1 + sizeof(float);
    require(at <= records.size(), "the scores in {} are cut short", file.string());
    std::memcpy(&rewards[name], &records[at - sizeof(float)], sizeof(float));
  }
  return rewards;
}

}  // namespace ingot::mlgo
