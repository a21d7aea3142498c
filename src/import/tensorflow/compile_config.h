#pragma once

#include "import/import.h"

namespace ingot::tensorflow {

// tfcompile's tf2xla.Config.
struct CompileConfig {
  struct Entry {
    std::string node;
    int64_t output = 0;
    std::string name;  // For the generated accessors; may be empty.
    Extents shape;
    std::optional<DType> dtype;
    bool readonly = false;

    std::string tensor() const { return output == 0 ? node : fmt::format("{}:{}", node, output); }
  };
  std::vector<Entry> feeds, fetches, variables;
};

CompileConfig read_compile_config(const std::filesystem::path& file);

}  // namespace ingot::tensorflow
