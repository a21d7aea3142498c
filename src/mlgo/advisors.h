#pragma once

#include "mlgo/policy.h"
#include "mlgo/training_log.h"

namespace ingot::mlgo {

// Decides by a policy or, without one, as clang's heuristic would. It logs what development mode does.
class LoggingAdvisor : public Advisor {
 public:
  struct Options {
    Policy* policy = nullptr;
    uint64_t seed = 0;
    TrainingLog* log = nullptr;
    // The heuristic's inlining decisions, if clang cannot send them with the features.
    const std::vector<int64_t>* defaults = nullptr;
  };

  explicit LoggingAdvisor(const Options& options) : options_(options) {}

  void start_module(const Header& header) override;
  void start_context(const std::string& name) override;
  int64_t decide(std::string_view observation) override;

 private:
  int64_t default_decision(std::string_view observation);

  Options options_;
  Layout features_;
  bool inlines_ = false, has_default_ = false;
  size_t feature_bytes_ = 0;  // Without the default decision, which comes last.
  size_t replayed_ = 0;
};

// Collects the heuristic's decisions from a clang that writes them over the feature callee_basic_block_count.
class DefaultRecorder : public Advisor {
 public:
  void start_module(const Header& header) override { features_ = header.features; }
  void start_context(const std::string&) override {}
  int64_t decide(std::string_view observation) override;

  const std::vector<int64_t>& decisions() const { return decisions_; }

 private:
  Layout features_;
  std::vector<int64_t> decisions_;
};

}  // namespace ingot::mlgo
