#pragma once

#include "import/import.h"

namespace ingot::tensorflow {

// A SavedModel's folder, the file in it, a folder of numbered versions, or a GraphDef.
std::unique_ptr<Model> open(const std::filesystem::path& path);

std::vector<std::string> op_names();

}  // namespace ingot::tensorflow
