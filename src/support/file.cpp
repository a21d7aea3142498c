#include "support/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace ingot {

File::File(const std::filesystem::path& path, int flags)
    : File(open(path.c_str(), flags | O_CLOEXEC, 0666), path) {}

File::File(int descriptor, std::filesystem::path name) : descriptor_(descriptor), name_(std::move(name)) {
  if (descriptor_ < 0) fail("cannot open {}: {}", name_.string(), std::strerror(errno));
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string File::bytes_at(uint64_t offset, uint64_t count) const {
  struct stat about{};
  fstat(descriptor_, &about);
  const auto size = static_cast<uint64_t>(about.st_size);
  std::string bytes(std::min(count, size - std::min(offset, size)), '\0');
  bytes.resize(read_at(offset, bytes.size(), bytes.data()));
  return bytes;
}

uint64_t File::read_at(uint64_t offset, uint64_t count, void* to) const {
  uint64_t done = 0;
  while (done < count) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(descriptor_, static_cast<char*>(to) + done, count - done, static_cast<off_t>(offset + done)));
    if (got < 0) fail("cannot read {}: {}", name_.string(), std::strerror(errno));
    if (got == 0) break;
    done += got;
  }
  return done;
}

void File::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (written < 0) fail("cannot write {}: {}", name_.string(), std::strerror(errno));
    bytes.remove_prefix(written);
    offset += written;
  }
}

void File::read_in_pieces(const std::function<void(std::string_view)>& take) const {
  constexpr uint64_t kPiece = 64 << 10;
  for (uint64_t offset = 0;; offset += kPiece) {
    const std::string piece = bytes_at(offset, kPiece);
    take(piece);
    if (piece.size() < kPiece) return;
  }
}

std::string File::contents() const { return bytes_at(0, UINT64_MAX); }

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) fail("cannot write {}: {}", name_.string(), std::strerror(errno));
    bytes.remove_prefix(written);
  }
}

File anonymous_file(std::string_view contents) {
  File file(memfd_create("ingot", MFD_CLOEXEC), "a file in memory");
  file.write(contents);
  return file;
}

}  // namespace ingot
