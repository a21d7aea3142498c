// Only the compiler can tell which files a model consists of. So an entry has two keys:
//
//     KEY.sources   KEY covers the compiler, the flags and the model's main file. It lists the other files.
//     KEY2.so       KEY2 covers KEY and those files.
//
// Each appears by a rename, so readers need no lock, and a writer may be killed at any point.
#include "runtime/cache.h"

#include <dlfcn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "ir/error.h"
#include "runtime/elf_file.h"
#include "runtime/process.h"

namespace ingot::runtime {
namespace {

namespace fs = std::filesystem;

class Hash {
 public:
  Hash() { XXH3_128bits_reset(&state_); }

  void add(std::string_view text) {
    update(text);
    update(fmt::format("<{}>", text.size()));
  }
  void add_file(const fs::path& folder, const fs::path& name) {
    add(name.native());
    if (!fs::is_regular_file(folder / name)) return;
    Hash contents;
    File(folder / name).read_in_pieces([&](std::string_view piece) { contents.update(piece); });
    add(contents.text());
  }
  std::string text() const {
    const XXH128_hash_t digest = XXH3_128bits_digest(&state_);
    return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
  }

 private:
  void update(std::string_view bytes) { XXH3_128bits_update(&state_, bytes.data(), bytes.size()); }

  XXH3_state_t state_{};
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

// What is found there gets executed, so nobody else may be able to put it there.
fs::path private_cache_folder() {
  fs::path root = variable("INGOT_CACHE");
  if (root.empty()) {
    const fs::path caches = variable("XDG_CACHE_HOME");
    require(caches.is_absolute() || !variable("HOME").empty(), "there is no folder for the cache; set INGOT_CACHE");
    root = (caches.is_absolute() ? caches : fs::path(variable("HOME")) / ".cache") / "ingot";
  }
  fs::path folder = fs::absolute(root) / fmt::format("models-{}", geteuid());
  std::error_code error;
  if (fs::create_directories(root, error)) fs::permissions(root, fs::perms::owner_all, error);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat outer {};
  struct stat inner {};
  require(stat(root.c_str(), &outer) == 0 && lstat(folder.c_str(), &inner) == 0,
          "cannot create the cache {}; set INGOT_CACHE to another folder", folder.string());
  const bool can_be_swapped = (outer.st_uid != geteuid() && outer.st_uid != 0) ||
                              ((outer.st_mode & S_IWOTH) && !(outer.st_mode & S_ISVTX));
  require(!can_be_swapped && S_ISDIR(inner.st_mode) && inner.st_uid == geteuid() && !(inner.st_mode & (S_IWGRP | S_IWOTH)),
          "other users can write to the cache {}; make it private, or set INGOT_CACHE", folder.string());
  return folder;
}

// The graphs of a SavedModel, or of each numbered version.
std::set<fs::path> graphs_in(const fs::path& folder) {
  std::set<fs::path> places{""};
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) places.insert(entry.path().filename());
  std::set<fs::path> graphs;
  std::error_code unreadable;
  for (const fs::path& place : places) {
    for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
      if (fs::exists(folder / place / name, unreadable)) graphs.insert(place / name);
    }
  }
  return graphs;
}

void publish(const fs::path& finished, const fs::path& name) {
  fsync(File(finished).descriptor());
  fs::rename(finished, name);
}

class CacheEntry {
 public:
  CacheEntry(const fs::path& model, std::vector<std::string> flags)
      : model_(fs::absolute(model)),
        base_(fs::is_directory(model_) ? model_ : model_.parent_path()),
        flags_(std::move(flags)),
        compiler_(find_compiler()),
        cache_(private_cache_folder()),
        key_(main_key()) {}

  std::shared_ptr<const Library> open() const {
    if (auto library = find()) return library;
    const File lock(cache_ / (key_ + ".lock"), O_RDWR | O_CREAT);
    // Where the file system has no locks, the worst outcome is a failure to compile.
    TEMP_FAILURE_RETRY(flock(lock.descriptor(), LOCK_EX));
    if (auto library = find()) return library;
    const fs::path work = cache_ / (key_ + ".work");
    const auto clear = [&](const void*) {
      std::error_code ignored;
      fs::remove_all(work, ignored);
    };
    clear(nullptr);
    const std::shared_ptr<const void> cleared(nullptr, clear);
    return compile(work);
  }

 private:
  std::set<fs::path> main_files() const { return base_ == model_ ? graphs_in(model_) : std::set{model_.filename()}; }

  std::string main_key() const {
    Hash hash;
    hash.add(fmt::format("{} {}", fs::file_size(compiler_), fs::last_write_time(compiler_).time_since_epoch().count()));
    for (const std::string& flag : flags_) hash.add(flag);
    for (const fs::path& name : main_files()) hash.add_file(base_, name);
    return hash.text();
  }

  fs::path library_for(const std::string& sources) const {
    Hash hash;
    hash.add(key_);
    for (const std::string& name : split(sources, '\0')) hash.add_file(base_, name);
    return cache_ / (hash.text() + ".so");
  }

  // An entry that has been damaged is made again.
  std::shared_ptr<const Library> find() const try {
    const fs::path list = cache_ / (key_ + ".sources");
    return fs::exists(list) ? std::make_shared<Library>(File(library_for(File(list).contents()))) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }

  // Returns the files that the compiler read.
  std::vector<std::string> run_compiler(const fs::path& work) const {
    std::vector<std::string> command{compiler_, "compile", model_, "-o", work, "--shared", "--print-sources"};
    command.insert(command.end(), flags_.begin(), flags_.end());
    const File output = anonymous_file();
    const File errors = anonymous_file();
    const int status = Process(command, output.descriptor(), errors.descriptor()).wait();
    if (status == 0 && fs::exists(work / "libnet.so")) return split(output.contents(), '\0');
    std::string message = errors.contents();
    constexpr std::string_view kPrefix = "ingot: error: ";
    if (message.starts_with(kPrefix)) message.erase(0, kPrefix.size());
    message.erase(message.find_last_not_of('\n') + 1);
    require(message.empty(), "{}", message);
    fail("{} ended with status {}, and wrote no libnet.so", compiler_.string(), status);
  }

  std::shared_ptr<const Library> compile(const fs::path& work) const {
    timespec start{};
    clock_gettime(CLOCK_REALTIME, &start);
    const std::vector<std::string> files = run_compiler(work);
    const std::set<fs::path> covered = main_files();
    std::string sources;
    for (const std::string& file : files) {
      const fs::path name = fs::path(file).lexically_normal().lexically_relative(base_.lexically_normal());
      if (!covered.contains(name)) sources += name.native() + '\0';
    }
    const fs::path library = library_for(sources);
    // The keys of a model that changed meanwhile do not describe the result.
    const auto has_changed = [&](const std::string& file) {
      struct stat about {};
      return stat(file.c_str(), &about) != 0 ||
             std::pair(about.st_ctim.tv_sec, about.st_ctim.tv_nsec) > std::pair(start.tv_sec, start.tv_nsec);
    };
    if (main_key() != key_ || std::ranges::any_of(files, has_changed))
      return std::make_shared<Library>(File(work / "libnet.so"));
    File(work / "sources", O_WRONLY | O_CREAT).write(sources);
    publish(work / "libnet.so", library);
    publish(work / "sources", cache_ / (key_ + ".sources"));
    return std::make_shared<Library>(File(library));
  }

  fs::path model_, base_;
  std::vector<std::string> flags_;
  fs::path compiler_, cache_;
  std::string key_;
};

}  // namespace

fs::path find_compiler() {
  if (fs::path chosen = variable("INGOT_COMPILER"); !chosen.empty()) {
    require(fs::is_regular_file(chosen), "INGOT_COMPILER is {}, which is not a file", chosen.string());
    return fs::absolute(chosen);
  }
  // This code is in a library under lib/, in the Python module beside bin/, or in a program in bin/.
  std::error_code error;
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&find_compiler), &own);
  const fs::path beside = fs::canonical(own.dli_fname, error).parent_path();
  std::vector<std::string> folders;
  if (!error) folders = {beside / "bin", beside.parent_path() / "bin"};
  folders.push_back(fs::canonical("/proc/self/exe", error).parent_path());
  for (const std::string& folder : split(variable("PATH"), ':')) folders.push_back(folder);
  for (const fs::path folder : folders) {
    if (folder.is_absolute() && fs::is_regular_file(folder / "ingot", error)) return folder / "ingot";
  }
  fail("a source model needs the program `ingot`; put it on PATH or set INGOT_COMPILER");
}

std::shared_ptr<const Library> open_library(const fs::path& path, const std::vector<std::string>& flags) try {
  require(fs::exists(path), "{} does not exist", path.string());
  if (fs::is_regular_file(path)) {
    if (File file(path); is_elf(file)) {
      require(flags.empty(), "{} is compiled already, so model options cannot apply to it", path.string());
      return std::make_shared<Library>(std::move(file));
    }
  }
  return CacheEntry(path, flags).open();
} catch (const fs::filesystem_error& error) {
  fail("cannot use {}: {}", error.path1().string(), error.code().message());
}

}  // namespace ingot::runtime
