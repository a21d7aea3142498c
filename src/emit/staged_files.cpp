#include "emit/staged_files.h"

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "ir/error.h"

namespace ingot {

namespace fs = std::filesystem;

StagedFiles::StagedFiles(fs::path folder) : folder_(folder.empty() ? "." : std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  require(!error, "cannot create the folder {}: {}", folder_.string(), error.message());
  std::string pattern = folder_ / ".ingot-XXXXXX";
  if (!mkdtemp(pattern.data())) fail("cannot write in {}: {}", folder_.string(), std::strerror(errno));
  staging_ = pattern;
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

void StagedFiles::write(const std::string& name, std::string_view contents) const {
  std::ofstream file(path_for(name), std::ios::binary);
  file << contents;
  file.close();
  if (!file) fail("cannot write {}: {}", (folder_ / name).string(), std::strerror(errno));
}

void StagedFiles::commit() const {
  const std::vector<fs::path> files(fs::directory_iterator(staging_), fs::directory_iterator{});
  for (const fs::path& file : files) {
    const fs::path target = folder_ / file.filename();
    require(!fs::exists(target) || fs::is_regular_file(target), "cannot write {}: it is not a regular file",
            target.string());
  }
  for (const fs::path& file : files) fs::rename(file, folder_ / file.filename());
}

}  // namespace ingot
