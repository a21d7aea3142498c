#pragma once

#include "runtime/cache_folder.h"
#include "support/process.h"

namespace ingot::mlgo {

inline constexpr int kOldestClang = 19;

// $INGOT_CLANG, or else `clang` if that will do, or else the newest `clang-N` on PATH. A version may be asked
// for.
std::string default_clang(int version = 0);
// 0 unless the program is a clang.
int clang_version(const std::string& name);

// The user's clang, or ld.lld.
class Clang {
 public:
  // Throws an Error if it is missing or too old.
  explicit Clang(const std::string& name);

  const std::string& name() const { return name_; }
  const std::filesystem::path& path() const { return path_; }
  // Changes when the program does.
  runtime::Hash identity() const;
  int version() const { return version_; }
  // Older ones write the heuristic's decision over a feature.
  bool sends_default_safely() const { return version_ >= 21; }

  // The command that has the arguments, and hands the flags to LLVM wherever it runs. `plugin` is loaded
  // first.
  Words command(const Words& arguments, const Words& llvm_flags, const std::string& plugin = "") const;
  // Throws an Error if several threads would share the channel.
  void require_one_thread(const Words& arguments) const;

  // Compiles C++ against this clang's LLVM, or finds the result in the cache. `ending` is ".o" or ".so".
  std::filesystem::path build(std::string_view source, const std::string& ending) const;

 private:
  bool links_with_lto(const Words& arguments) const;

  std::string name_;
  std::filesystem::path path_;
  int version_ = 0;
  bool is_linker_ = false;
};

}  // namespace ingot::mlgo
