#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace ingot::compat {

// What Ingot uses of cms-tfaot's aot_config.yaml, or of its JSON form.
struct AotConfig {
  std::string name, version;
  std::filesystem::path saved_model;
  std::string serving_key;
  std::set<int64_t> batch_sizes;
  std::string cpp_namespace;
};

AotConfig read_aot_config(const std::filesystem::path& file);

}  // namespace ingot::compat
