#include "mlgo/advisors.h"

#include <cstring>

#include "mlgo/eviction.h"
#include "support/error.h"

namespace ingot::mlgo {
namespace {

int64_t first_integer(std::string_view bytes) {
  int64_t value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

std::string_view bytes_of(const int64_t& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

void LoggingAdvisor::start_module(const Header& header) {
  if (options_.policy) options_.policy->bind(header, options_.seed);
  features_ = header.features;
  inlines_ = header.advice.name == kInliner.decision;
  const TensorSpec default_spec{kDefaultDecision, "int64_t", 0, {1}};
  std::vector<TensorSpec> logged = features_.tensors;
  has_default_ = !logged.empty() && logged.back() == default_spec;
  if (has_default_) logged.pop_back();
  feature_bytes_ = features_.offset_of(logged.size());
  if (options_.policy) std::ranges::copy(options_.policy->extras(), std::back_inserter(logged));
  if (inlines_) logged.push_back(default_spec);
  logged.push_back(header.advice);
  if (options_.log) options_.log->start_module(logged);
}

void LoggingAdvisor::start_context(const std::string& name) {
  if (options_.log) options_.log->start_context(name);
}

int64_t LoggingAdvisor::default_decision(std::string_view observation) {
  if (has_default_) return first_integer(observation.substr(feature_bytes_));
  if (!options_.defaults) return 0;
  require(replayed_ < options_.defaults->size(), "clang asked other questions when it was run again");
  return (*options_.defaults)[replayed_++];
}

int64_t LoggingAdvisor::decide(std::string_view observation) {
  const int64_t by_default = inlines_ ? default_decision(observation) : 0;
  const int64_t decision = options_.policy ? options_.policy->decide(observation)
                           : inlines_      ? by_default
                                           : imitate_eviction_heuristic(features_, observation);
  if (!inlines_) check_eviction(features_, observation, decision);
  if (options_.log) {
    std::string step(observation.substr(0, feature_bytes_));
    if (options_.policy) step += options_.policy->extra_bytes();
    if (inlines_) step += bytes_of(by_default);
    options_.log->add(step += bytes_of(decision));
  }
  return decision;
}

int64_t DefaultRecorder::decide(std::string_view observation) {
  return decisions_.emplace_back(
      first_integer(features_.find(observation, "callee_basic_block_count", "int64_t")));
}

}  // namespace ingot::mlgo
