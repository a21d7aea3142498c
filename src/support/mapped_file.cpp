#include "support/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "support/error.h"

namespace ingot {

MappedFile::MappedFile(const File& file, uint64_t offset, uint64_t bytes)
    : skipped_(offset % sysconf(_SC_PAGESIZE)) {
  if (skipped_ + bytes == 0) return;
  void* start = mmap(nullptr, skipped_ + bytes, PROT_READ, MAP_SHARED, file.descriptor(),
                     static_cast<off_t>(offset - skipped_));
  if (start == MAP_FAILED) fail("cannot map {}: {}", file.name().string(), std::strerror(errno));
  pages_ = {static_cast<std::byte*>(start), skipped_ + bytes};
}

MappedFile::MappedFile(const File& file) : MappedFile(file, 0, lseek(file.descriptor(), 0, SEEK_END)) {}

MappedFile::~MappedFile() { munmap(pages_.data(), pages_.size()); }

}  // namespace ingot
