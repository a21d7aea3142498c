#pragma once

#include "mlgo/channel.h"
#include "mlgo/request.h"
#include "runtime/library.h"

namespace ingot::mlgo {

// No model can call LLVM's heuristic, so this file in a policy's folder says that the model only imitates it.
inline const std::string kHeuristicMark = "is_heuristic.txt";

// A trained policy, as compiled code.
class Policy {
 public:
  explicit Policy(const PolicyFiles& files);

  const Heuristic& heuristic() const { return *heuristic_; }
  bool is_heuristic() const { return is_heuristic_; }
  const std::filesystem::path& model() const { return model_; }
  // What `ingot compile` is given with the model.
  const Words& flags() const { return flags_; }
  // The outputs after the decision, under their names in the log.
  std::vector<TensorSpec> extras() const { return {outputs_.begin() + 1, outputs_.end()}; }

  // For the inputs and then the outputs. An input is named after its feature.
  const Words& names() const { return names_; }
  size_t input_count() const { return library_->inputs().size(); }
  size_t bytes_of(size_t tensor) const { return bytes_[tensor]; }

  // Starts a module. Throws an Error unless clang's features are what the policy wants.
  void bind(const Header& header, uint64_t seed);
  int64_t decide(std::string_view observation);
  // Of the latest decision.
  std::string extra_bytes() const;

 private:
  void read_output_spec(const std::filesystem::path& file);
  void add_tensor(const runtime::TensorInfo& tensor, std::string name);

  std::filesystem::path model_;
  Words flags_;
  bool is_heuristic_;
  std::vector<TensorSpec> outputs_;
  const Heuristic* heuristic_ = nullptr;
  std::shared_ptr<const runtime::Library> library_;
  Words names_;
  std::vector<size_t> bytes_;
  std::vector<runtime::Memory> memory_;
  std::vector<void*> tensors_;
  std::vector<std::pair<size_t, size_t>> sources_;  // An input, and its offset in an observation.
  runtime::Memory state_, scratch_;
};

}  // namespace ingot::mlgo
