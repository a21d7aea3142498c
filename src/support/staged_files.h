#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "support/file.h"

namespace ingot {

// Files that reach their folder only once all are complete, so that a failure leaves earlier ones untouched.
// Old and new never lie side by side: programs that commit to one folder take turns, and one that is killed
// meanwhile leaves some files missing.
class StagedFiles {
 public:
  // Lists what an earlier run left, and must not stay beside the new files. No other run commits meanwhile.
  using Leftovers = std::function<std::vector<std::filesystem::path>()>;

  explicit StagedFiles(std::filesystem::path folder);
  ~StagedFiles();
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;

  // Where to create a file for now.
  std::filesystem::path path_for(const std::string& name) const { return staging_ / name; }
  // The name may lie in a subfolder.
  void write(const std::string& name, std::string_view contents) const;
  // To write it in pieces. Errors call it by the path that it will have.
  File create(const std::string& name) const;
  // Copies a file, or a folder with all in it.
  void copy(const std::filesystem::path& source, const std::string& name) const;
  void commit(const Leftovers& leftovers = {}) const { commit_together({this}, leftovers); }
  static void commit_together(const std::vector<const StagedFiles*>& stages, const Leftovers& leftovers = {});

 private:
  std::filesystem::path folder_, staging_;
  std::vector<std::filesystem::path> created_;  // Removed again if they stay empty.
};

// Stages and commits files that may lie in different folders. An empty path stands for a file that is not
// wanted.
void write_together(const std::vector<std::pair<std::filesystem::path, std::string_view>>& files);

// One file. A device or a pipe is written in place.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace ingot
