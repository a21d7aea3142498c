#pragma once

#include <sys/stat.h>

#include <optional>

#include "ir/tensor.h"
#include "support/file.h"

namespace ingot {

// A file that is read piece by piece until the compile ends. Each read throws an Error if the file is no
// longer as it was at first, so that no object mixes two versions of a model.
class ModelFile : public std::enable_shared_from_this<ModelFile> {
 public:
  static std::shared_ptr<const ModelFile> open(const std::filesystem::path& path);

  int64_t size() const { return first_seen_.st_size; }
  void read(int64_t offset, int64_t bytes, void* to) const;
  // A deferred tensor of the elements that start there.
  Tensor tensor_at(int64_t offset, DType dtype, const Extents& shape) const;
  Tensor::Maker maker_at(int64_t offset, DType dtype) const;

 private:
  explicit ModelFile(const std::filesystem::path& path);

  std::filesystem::path path_;
  std::optional<File> kept_open_;
  struct stat first_seen_{};
};

}  // namespace ingot
