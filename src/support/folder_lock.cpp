#include "support/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace ingot {

FolderLock::FolderLock(const std::filesystem::path& folder) : path_(folder / ".ingot-lock") {
  for (;;) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    // Another user's.
    if (descriptor_ < 0 && errno == EACCES)
      descriptor_ = open(path_.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor_ < 0 || TEMP_FAILURE_RETRY(flock(descriptor_, LOCK_EX)) != 0) return;
    // The last holder may have removed the file that was waited for.
    struct stat held{};
    struct stat named{};
    if (fstat(descriptor_, &held) == 0 && stat(path_.c_str(), &named) == 0 && held.st_ino == named.st_ino)
      return;
    close(descriptor_);
  }
}

FolderLock::~FolderLock() {
  if (descriptor_ < 0) return;
  unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace ingot
