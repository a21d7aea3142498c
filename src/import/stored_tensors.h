#pragma once

#include <filesystem>
#include <map>

#include "import/model_file.h"

namespace ingot {

// Reads the dense tensors of one model from its files. Those that would take too much memory are outsized.
class StoredTensors {
 public:
  // The file must stay as it is from the first call on.
  const ModelFile& open(const std::filesystem::path& file);
  // The file must be long enough.
  Tensor read(DType dtype, const Extents& shape, const std::filesystem::path& file, int64_t offset);

 private:
  std::map<std::filesystem::path, std::shared_ptr<const ModelFile>> files_;
  int64_t bytes_ = 0;
};

}  // namespace ingot
