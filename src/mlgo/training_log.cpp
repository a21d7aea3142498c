#include "mlgo/training_log.h"

#include "support/error.h"
#include "support/file.h"
#include "support/staged_files.h"

namespace ingot::mlgo {

void TrainingLog::start_module(const std::vector<TensorSpec>& features) {
  require(module_count_++ == 0 || features == features_, "clang changed its features between two modules");
  features_ = features;
}

std::string TrainingLog::text(const Rewards* rewards) const {
  if (module_count_ == 0) return "";
  nlohmann::json header{{"features", features_}};
  if (rewards) header["score"] = TensorSpec{"reward", "float", 0, {1}};
  std::string text = header.dump() + '\n';
  for (const auto& [name, steps] : contexts_) {
    text += nlohmann::json{{"context", name}}.dump() + '\n';
    require(!rewards || steps.empty() || rewards->contains(name), "clang gave no score for the function {}",
            name);
    for (size_t i = 0; i < steps.size(); ++i) {
      text += fmt::format("{{\"observation\":{}}}\n{}\n", i, steps[i]);
      if (!rewards) continue;
      const float reward = i + 1 == steps.size() ? rewards->at(name) : 0;
      text += fmt::format("{{\"outcome\":{}}}\n{}\n", i,
                          std::string_view(reinterpret_cast<const char*>(&reward), sizeof reward));
    }
  }
  return text;
}

void TrainingLog::write(const std::filesystem::path& file, const Rewards* rewards) const {
  replace_file(file, text(rewards));
}

}  // namespace ingot::mlgo
