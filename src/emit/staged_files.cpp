#include "emit/staged_files.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>

#include "ir/error.h"
#include "runtime/blocked_signals.h"

namespace ingot {

namespace fs = std::filesystem;

StagedFiles::StagedFiles(fs::path folder) : folder_(folder.empty() ? "." : std::move(folder)) {
  std::error_code error;
  for (fs::path above = folder_; !above.empty() && !fs::exists(fs::symlink_status(above, error));
       above = above.parent_path())
    created_.push_back(above);
  fs::create_directories(folder_, error);
  require(!error, "cannot create the folder {}: {}", folder_.string(), error.message());
  std::string pattern = folder_ / ".ingot-XXXXXX";
  if (!mkdtemp(pattern.data())) fail("cannot write in {}: {}", folder_.string(), std::strerror(errno));
  staging_ = pattern;
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  for (const fs::path& folder : created_) rmdir(folder.c_str());
}

void StagedFiles::write(const std::string& name, std::string_view contents) const {
  fs::create_directories(path_for(name).parent_path());
  std::ofstream file(path_for(name), std::ios::binary);
  file << contents;
  file.close();
  if (!file) fail("cannot write {}: {}", (folder_ / name).string(), std::strerror(errno));
}

// Permissions are not copied: a read-only source must not give a result that cannot be replaced.
void StagedFiles::copy(const fs::path& source, const std::string& name) const {
  if (fs::is_directory(source)) {
    for (const fs::path& inner : fs::directory_iterator(source))
      copy(inner, fs::path(name) / inner.filename());
    return;
  }
  fs::create_directories(path_for(name).parent_path());
  fs::copy_file(source, path_for(name));
  fs::permissions(path_for(name), fs::perms::owner_write, fs::perm_options::add);
}

void StagedFiles::commit() const {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staging_)) {
    if (!entry.is_directory()) files.push_back(entry.path().lexically_relative(staging_));
  }
  for (const fs::path& file : files) {
    const fs::path target = folder_ / file;
    fs::create_directories(target.parent_path());
    require(!fs::exists(target) || fs::is_regular_file(target), "cannot write {}: it is not a regular file",
            target.string());
  }
  // An interrupt must not leave a new object beside an old header.
  const runtime::BlockedSignals blocked;
  for (const fs::path& file : files) fs::rename(staging_ / file, folder_ / file);
}

void write_together(const std::vector<std::pair<fs::path, std::string_view>>& files) {
  std::list<StagedFiles> folders;
  for (const auto& [path, contents] : files) {
    if (!path.empty()) folders.emplace_back(path.parent_path()).write(path.filename(), contents);
  }
  for (const StagedFiles& folder : folders) folder.commit();
}

}  // namespace ingot
