#include "import/model_file.h"

#include <unistd.h>

#include "support/error.h"

namespace ingot {

std::shared_ptr<const ModelFile> ModelFile::open(const std::filesystem::path& path) {
  return std::shared_ptr<const ModelFile>(new ModelFile(path));
}

ModelFile::ModelFile(const std::filesystem::path& path) : path_(path), kept_open_(std::in_place, path) {
  fstat(kept_open_->descriptor(), &first_seen_);
  // A model may have a file for each tensor, and a process can have only so many open.
  if (kept_open_->descriptor() > sysconf(_SC_OPEN_MAX) / 4) kept_open_.reset();
}

void ModelFile::read(int64_t offset, int64_t bytes, void* to) const {
  std::optional<File> reopened;
  const File& file = kept_open_ ? *kept_open_ : reopened.emplace(path_);
  const uint64_t got = file.read_at(offset, bytes, to);
  const auto version = [](const struct stat& about) {
    return std::tuple(about.st_dev, about.st_ino, about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec);
  };
  // A write moves the time before it changes any byte, so the test comes after the read.
  struct stat now{};
  fstat(file.descriptor(), &now);
  require(version(now) == version(first_seen_), "{} changed while it was being read", path_.string());
  require(std::cmp_equal(got, bytes), "{} is truncated", path_.string());
}

Tensor::Maker ModelFile::maker_at(int64_t offset, DType dtype) const {
  return [file = shared_from_this(), offset, size = size_of(dtype)](int64_t first, int64_t count,
                                                                    std::byte* to) {
    file->read(offset + first * size, count * size, to);
  };
}

Tensor ModelFile::tensor_at(int64_t offset, DType dtype, const Extents& shape) const {
  return Tensor::deferred(dtype, shape, maker_at(offset, dtype));
}

}  // namespace ingot
