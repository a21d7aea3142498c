#pragma once

#include <filesystem>
#include <map>

#include "mlgo/tensor_spec.h"

namespace ingot::mlgo {

// By function.
using Rewards = std::map<std::string, float>;

// What development mode writes for the trainer.
class TrainingLog {
 public:
  // Every module must have the same features, the decision last.
  void start_module(const std::vector<TensorSpec>& features);
  void start_context(const std::string& name) { contexts_.push_back({name}); }
  void add(std::string step) { contexts_.back().steps.push_back(std::move(step)); }

  int module_count() const { return module_count_; }
  // With rewards, each context's last step gets its own.
  void write(const std::filesystem::path& file, const Rewards* rewards) const;

 private:
  struct Context {
    std::string name;
    std::vector<std::string> steps;
  };

  std::string text(const Rewards* rewards) const;

  std::vector<TensorSpec> features_;
  std::vector<Context> contexts_;
  int module_count_ = 0;
};

}  // namespace ingot::mlgo
