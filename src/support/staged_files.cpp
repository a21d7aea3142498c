#include "support/staged_files.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>
#include <map>
#include <set>

#include "support/blocked_signals.h"
#include "support/error.h"
#include "support/file.h"
#include "support/folder_lock.h"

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

File StagedFiles::create(const std::string& name) const {
  return {open(path_for(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), folder_ / name};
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

void StagedFiles::commit_together(const std::vector<const StagedFiles*>& stages, const Leftovers& leftovers) {
  std::map<fs::path, fs::path> sources;  // By their targets.
  std::set<fs::path> folders;            // In one order for all who lock them.
  for (const StagedFiles* stage : stages) {
    folders.insert(fs::canonical(stage->folder_));
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(stage->staging_)) {
      if (!entry.is_directory())
        sources[stage->folder_ / entry.path().lexically_relative(stage->staging_)] = entry;
    }
  }
  // A lone file is replaced in one step.
  const bool in_steps = sources.size() > 1 || leftovers;
  std::list<FolderLock> locks;
  for (const fs::path& folder : folders) {
    if (in_steps) locks.emplace_back(folder);
  }
  for (const auto& [target, source] : sources) {
    fs::create_directories(target.parent_path());
    require(!fs::exists(target) || fs::is_regular_file(target), "cannot write {}: it is not a regular file",
            target.string());
  }
  const BlockedSignals blocked;
  for (const fs::path& leftover : leftovers ? leftovers() : std::vector<fs::path>{}) fs::remove_all(leftover);
  for (const auto& [target, source] : sources) {
    if (in_steps) fs::remove(target);
  }
  for (const auto& [target, source] : sources) fs::rename(source, target);
  locks.clear();  // Before a signal can end the program.
}

void write_together(const std::vector<std::pair<fs::path, std::string_view>>& files) {
  std::list<StagedFiles> folders;
  for (const auto& [path, contents] : files) {
    if (!path.empty()) folders.emplace_back(path.parent_path()).write(path.filename(), contents);
  }
  std::vector<const StagedFiles*> stages;
  for (const StagedFiles& folder : folders) stages.push_back(&folder);
  StagedFiles::commit_together(stages);
}

void replace_file(const fs::path& path, std::string_view contents) {
  if (fs::exists(path) && !fs::is_regular_file(path)) return File(path, O_WRONLY).write(contents);
  write_together({{path, contents}});
}

}  // namespace ingot
