#pragma once

#include <filesystem>

namespace ingot {

// Waits until no other holds the folder's lock. That is a file of its own, which goes with the lock: a build
// script may hold the folder itself, and NFS locks only what is open for writing. Where no lock can be had,
// it does without.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace ingot
