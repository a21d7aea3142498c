#include "runtime/cache_folder.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <map>

#include "support/error.h"
#include "support/text.h"

namespace ingot::runtime {

namespace fs = std::filesystem;

namespace {

std::string digits_of(XXH128_hash_t digest) {
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

// Of a file, or of the files in a folder. Other programs may be removing them.
uintmax_t bytes_in(const fs::path& entry) {
  std::error_code gone;
  uintmax_t total = fs::file_size(entry, gone);
  if (!gone) return total;
  total = 0;
  for (fs::directory_iterator file(entry, gone), end; file != end; file.increment(gone)) {
    const uintmax_t size = file->file_size(gone);
    total += gone ? 0 : size;
  }
  return total;
}

// A trainer makes thousands of policies. What is younger than an hour may be in the making.
void remove_oldest_entries(const fs::path& cache) {
  constexpr uintmax_t kLargestCache = uintmax_t{2} << 30;
  std::error_code gone;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache))
    newest_first.emplace(entry.last_write_time(gone), entry);
  uintmax_t total = 0;
  for (const auto& [time, path] : newest_first) {
    total += bytes_in(path);
    if (total > kLargestCache && time < fs::file_time_type::clock::now() - std::chrono::hours(1))
      fs::remove_all(path, gone);
  }
}

}  // namespace

void Hash::add(std::string_view text) { parts_ += fmt::format("{}:{}", text.size(), text); }

void Hash::add_file(const fs::path& folder, const fs::path& name) {
  add(name.native());
  if (!fs::is_regular_file(folder / name)) return;
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  File(folder / name).read_in_pieces([&](std::string_view piece) {
    XXH3_128bits_update(&state, piece.data(), piece.size());
  });
  add(digits_of(XXH3_128bits_digest(&state)));
}

void Hash::add_program(const fs::path& program) {
  add(fmt::format("{} {}", fs::file_size(program), fs::last_write_time(program).time_since_epoch().count()));
}

std::string Hash::text() const { return digits_of(XXH3_128bits(parts_.data(), parts_.size())); }

// What is found there gets executed, so nobody else may be able to put it there.
fs::path private_cache_folder() {
  fs::path root = environment("INGOT_CACHE");
  if (root.empty()) {
    const fs::path caches = environment("XDG_CACHE_HOME");
    require(caches.is_absolute() || !environment("HOME").empty(),
            "there is no folder for the cache; set INGOT_CACHE");
    root = (caches.is_absolute() ? caches : fs::path(environment("HOME")) / ".cache") / "ingot";
  }
  fs::path folder = fs::absolute(root) / fmt::format("models-{}", geteuid());
  std::error_code error;
  if (fs::create_directories(root, error)) fs::permissions(root, fs::perms::owner_all, error);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat outer{};
  struct stat inner{};
  require(stat(root.c_str(), &outer) == 0 && lstat(folder.c_str(), &inner) == 0,
          "cannot create the cache {}; set INGOT_CACHE to another folder", folder.string());
  const bool can_be_swapped = (outer.st_uid != geteuid() && outer.st_uid != 0) ||
                              ((outer.st_mode & S_IWOTH) && !(outer.st_mode & S_ISVTX));
  require(!can_be_swapped && S_ISDIR(inner.st_mode) && inner.st_uid == geteuid() &&
              !(inner.st_mode & (S_IWGRP | S_IWOTH)),
          "other users can write to the cache {}; make it private, or set INGOT_CACHE", folder.string());
  return folder;
}

CacheWork::CacheWork(const std::string& key)
    : folder_(private_cache_folder() / (key + ".work")),
      lock_(folder_.parent_path() / (key + ".lock"), O_RDWR | O_CREAT) {
  // Where the file system has no locks, the worst outcome is a failure to compile.
  TEMP_FAILURE_RETRY(flock(lock_.descriptor(), LOCK_EX));
  remove_oldest_entries(folder_.parent_path());
  fs::remove_all(folder_);
  fs::create_directory(folder_);
}

CacheWork::~CacheWork() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void publish(const fs::path& finished, const fs::path& name) {
  fsync(File(finished).descriptor());
  fs::rename(finished, name);
}

fs::path cached_file(const Hash& key, const std::string& ending,
                     const std::function<void(const fs::path&)>& make) {
  fs::path entry = private_cache_folder() / (key.text() + ending);
  if (fs::exists(entry)) return entry;
  const CacheWork work(key.text());
  if (fs::exists(entry)) return entry;
  make(work.folder() / entry.filename());
  publish(work.folder() / entry.filename(), entry);
  return entry;
}

}  // namespace ingot::runtime
