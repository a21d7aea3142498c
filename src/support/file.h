#pragma once

#include <fcntl.h>

#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

namespace ingot {

// An open file descriptor, which programs that we start do not inherit. Failures throw an Error that names
// the file.
class File {
 public:
  explicit File(const std::filesystem::path& path, int flags = O_RDONLY);
  File(int descriptor, std::filesystem::path name);
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::filesystem::path& name() const { return name_; }

  // These leave the position alone, so threads may share the file.
  void read_in_pieces(const std::function<void(std::string_view)>& take) const;
  std::string contents() const;
  // Fewer bytes if the file ends sooner.
  std::string bytes_at(uint64_t offset, uint64_t count) const;
  // Returns how many it has read, likewise.
  uint64_t read_at(uint64_t offset, uint64_t count, void* to) const;
  void write_at(uint64_t offset, std::string_view bytes) const;

  void write(std::string_view bytes) const;

 private:
  int descriptor_;
  std::filesystem::path name_;
};

// A file in memory.
File anonymous_file(std::string_view contents = {});

}  // namespace ingot
