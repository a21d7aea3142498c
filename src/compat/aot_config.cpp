#include "compat/aot_config.h"

#include <yaml-cpp/yaml.h>

#include "compat/text.h"
#include "emit/identifiers.h"
#include "support/error.h"
#include "support/parse_number.h"
#include "support/text_file.h"

namespace ingot::compat {
namespace {

constexpr uintmax_t kLargestConfig = 1 << 20;

// Null if the key is missing. yaml-cpp neither refuses a repeated key nor follows `<<`, as Python's readers
// do.
YAML::Node entry_of(const YAML::Node& map, const std::string& key, bool follows_merges = true) {
  std::vector<YAML::Node> found;
  std::vector<YAML::Node> merged;
  for (const auto& entry : map.IsMap() ? map : YAML::Node()) {
    if (entry.first.Scalar() == key) found.push_back(entry.second);
    if (entry.first.Scalar() != "<<" || !follows_merges) continue;
    merged.push_back(entry.second);
    for (const YAML::Node& each : entry.second.IsSequence() ? entry.second : YAML::Node())
      merged.push_back(each);
  }
  require(found.size() <= 1, "'{}' is given twice", key);
  for (const YAML::Node& other : merged) {
    require(entry_of(other, "<<", false).IsNull(), "a mapping that is merged with << cannot merge another");
    if (const YAML::Node inherited = entry_of(other, key, false); !inherited.IsNull())
      found.push_back(inherited);
  }
  return found.empty() ? YAML::Node() : found[0];
}

std::string text_at(const YAML::Node& root, const std::string& section, const std::string& key,
                    const std::string& otherwise = "") {
  const YAML::Node value = entry_of(entry_of(root, section), key);
  require(value.IsNull() || value.IsScalar(), "{}.{} must be one value", section, key);
  std::string text = value.IsNull() || value.Scalar().empty() ? otherwise : value.Scalar();
  require(!text.empty(), "{}.{} is missing", section, key);
  return text;
}

std::set<int64_t> batch_sizes_in(const YAML::Node& root) {
  const YAML::Node list = entry_of(entry_of(root, "compilation"), "batch_sizes");
  require(list.IsSequence() && list.size() > 0, "compilation.batch_sizes must be a list, such as [1, 2, 4]");
  std::set<int64_t> sizes;
  for (const YAML::Node& entry : list) {
    // A leading zero is octal to some readers.
    std::string_view text = entry.Scalar();
    if (text.ends_with(".0")) text.remove_suffix(2);
    const int size = text.starts_with('0') ? 0 : parse_number<int32_t>(text).value_or(0);
    require(size > 0, "line {}: '{}' is not a batch size", entry.Mark().line + 1, entry.Scalar());
    require(sizes.insert(size).second, "the batch size {} is listed twice", size);
  }
  return sizes;
}

}  // namespace

AotConfig read_aot_config(const std::filesystem::path& file) {
  require(std::filesystem::is_regular_file(file), "the config {} does not exist", file.string());
  require(std::filesystem::file_size(file) <= kLargestConfig, "{} is too large to be a config",
          file.string());
  try {
    const YAML::Node root = YAML::Load(typed_text(file));
    AotConfig config{
        text_at(root, "model", "name"),
        text_at(root, "model", "version"),
        file.parent_path() / expand_variables(text_at(root, "model", "saved_model", "saved_model")),
        text_at(root, "model", "serving_key", "serving_default"),
        batch_sizes_in(root),
        text_at(root, "compilation", "namespace", "tfaot_model")};
    require(is_class_name(config.name), "model.name {} cannot name a C++ class",
            quoted_for_comment(config.name));
    return config;
  } catch (const std::runtime_error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace ingot::compat
