#pragma once

#include <span>

#include "support/file.h"

namespace ingot {

// A stretch of a file as read-only memory, which processes share. It outlives the File.
class MappedFile {
 public:
  MappedFile(const File& file, uint64_t offset, uint64_t bytes);
  explicit MappedFile(const File& file);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<std::byte> bytes() const { return pages_.subspan(skipped_); }

 private:
  size_t skipped_;
  std::span<std::byte> pages_;
};

}  // namespace ingot
