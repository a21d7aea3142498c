#pragma once

#include <filesystem>
#include <string_view>

namespace ingot {

// Files that reach their folder only once all are complete, so that a failure leaves earlier ones untouched.
class StagedFiles {
 public:
  explicit StagedFiles(std::filesystem::path folder);
  ~StagedFiles();
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;

  // Where to create a file for now.
  std::filesystem::path path_for(const std::string& name) const { return staging_ / name; }
  void write(const std::string& name, std::string_view contents) const;
  void commit() const;

 private:
  std::filesystem::path folder_, staging_;
};

}  // namespace ingot
