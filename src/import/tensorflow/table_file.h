#pragma once

#include <map>
#include <optional>
#include <string>

namespace ingot::tensorflow {

// The rows of a LevelDB table, or nothing if it is damaged.
std::optional<std::map<std::string, std::string>> read_table(std::string_view bytes);

}  // namespace ingot::tensorflow
