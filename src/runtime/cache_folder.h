#pragma once

#include "support/file.h"

// An entry appears by a rename, so readers need no lock, and a writer may be killed at any point.
namespace ingot::runtime {

class Hash {
 public:
  void add(std::string_view text);
  // Its name within the folder, and its contents if it exists.
  void add_file(const std::filesystem::path& folder, const std::filesystem::path& name);
  // Its size and time, since it is too large to read.
  void add_program(const std::filesystem::path& program);
  std::string text() const;

 private:
  std::string parts_;
};

std::filesystem::path private_cache_folder();

// An empty folder to make the entries of a key in. It waits until nobody else has it.
class CacheWork {
 public:
  explicit CacheWork(const std::string& key);
  ~CacheWork();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  File lock_;
};

void publish(const std::filesystem::path& finished, const std::filesystem::path& name);

// The file that `make` wrote for this key, now or earlier.
std::filesystem::path cached_file(const Hash& key, const std::string& ending,
                                  const std::function<void(const std::filesystem::path&)>& make);

}  // namespace ingot::runtime
