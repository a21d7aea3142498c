#include "mlgo/clang.h"

#include <algorithm>

#include "mlgo/commands.h"
#include "runtime/cache.h"
#include "runtime/cache_folder.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::mlgo {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kClangLabel = "clang version ";

runtime::Hash identity_of(const fs::path& program) {
  runtime::Hash hash;
  hash.add(program.native());
  hash.add_program(program);
  return hash;
}

bool has_any(const Words& arguments, std::initializer_list<std::string_view> flags) {
  return std::ranges::find_first_of(arguments, flags) != arguments.end();
}

// The last value of a flag that ends in one of the names, even among others within -Wl.
std::string last_value(const Words& arguments, std::initializer_list<std::string_view> names) {
  std::string value;
  for (const std::string& argument : arguments) {
    for (const std::string& word : split(argument, ',')) {
      const size_t sign = word.rfind('=');
      const auto matches = [&](std::string_view name) { return word.substr(0, sign).ends_with(name); };
      if (word.starts_with('-') && sign != std::string::npos && std::ranges::any_of(names, matches))
        value = word.substr(sign + 1);
    }
  }
  return value;
}

// Asking takes longer than all else that the launcher does.
std::string version_text(const fs::path& program) {
  const auto ask = [&](const fs::path& file) {
    File(file, O_WRONLY | O_CREAT).write(output_of({program, "--version"}));
  };
  return File(runtime::cached_file(identity_of(program), ".version", ask)).contents();
}

int number_after(std::string_view label, const std::string& text) {
  const size_t at = text.find(label);
  return at == std::string::npos ? 0 : static_cast<int>(std::strtol(&text[at + label.size()], nullptr, 10));
}

// Empty if none will do.
std::string installed_clang(int version) {
  const auto fits = [&](int found) { return version ? found == version : found >= kOldestClang; };
  if (fits(clang_version("clang"))) return "clang";
  constexpr int kFarFuture = 60;
  for (int each = kFarFuture; each >= kOldestClang; --each) {
    if (std::string name = fmt::format("clang-{}", each); fits(each) && find_program(name)) return name;
  }
  return "";
}

}  // namespace

int clang_version(const std::string& name) {
  const auto found = find_program(name);
  return found ? number_after(kClangLabel, version_text(*found)) : 0;
}

std::string default_clang(int version) {
  std::string chosen = environment("INGOT_CLANG");
  if (chosen.empty()) chosen = installed_clang(version);
  if (chosen.empty()) chosen = installed_clang(0);
  return chosen.empty() ? "clang" : chosen;
}

fs::path launcher_path() { return runtime::find_compiler().parent_path() / "ingot-mlgo-launch"; }

Clang::Clang(const std::string& name) : name_(name) {
  const auto found = find_program(name);
  require(found.has_value(), "there is no program {}", name);
  path_ = *found;
  const std::string text = version_text(path_);
  is_linker_ = text.find(kClangLabel) == std::string::npos;
  version_ = number_after(is_linker_ ? "LLD " : kClangLabel, text);
  require(version_ != 0, "{} is neither clang nor ld.lld", name);
  if (version_ >= kOldestClang) return;
  const std::string newer = is_linker_ ? "" : installed_clang(0);
  fail("{} is too old: it is version {}, and {} or later is needed{}", name, version_, kOldestClang,
       newer.empty() ? "" : fmt::format("; use {}, which is installed", newer));
}

runtime::Hash Clang::identity() const { return identity_of(path_); }

bool Clang::links_with_lto(const Words& arguments) const {
  if (is_linker_) return true;
  const auto is_lto = [](const std::string& word) { return word == "-flto" || word.starts_with("-flto="); };
  return std::ranges::any_of(arguments, is_lto) &&
         !has_any(arguments, {"-cc1", "-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"});
}

void Clang::require_one_thread(const Words& arguments) const {
  std::string jobs = last_value(arguments, {"-thinlto-jobs", "-flto-jobs", "-plugin-opt=jobs"});
  if (jobs.empty()) jobs = last_value(arguments, {"-threads"});
  require(jobs == "1" || !links_with_lto(arguments) || !(is_linker_ || has_any(arguments, {"-flto=thin"})),
          "multi-threaded ThinLTO would mix up the decisions; add {}, or use `ingot mlgo plugin`",
          is_linker_ ? "--thinlto-jobs=1" : "-flto-jobs=1");
}

Words Clang::command(const Words& arguments, const Words& llvm_flags, const std::string& plugin) const {
  const bool is_frontend = !arguments.empty() && arguments[0] == "-cc1";
  const bool is_driver = !is_frontend && !is_linker_;
  const bool links = links_with_lto(arguments);
  require(plugin.empty() || !links, "a link cannot be logged with rewards; compile its modules one by one");
  Words words{name_};
  const auto add = [&](const std::string& flag, const std::string& value) {
    const Words more = is_driver ? Words{"-Xclang", flag, "-Xclang", value} : Words{flag, value};
    words.insert(words.end(), more.begin(), more.end());
  };
  if (is_frontend) words.push_back(arguments[0]);
  // The driver refuses a plain -mllvm beside -fembed-bitcode, and warns of flags that a step does not use.
  if (is_driver) words.emplace_back("--start-no-unused-arguments");
  if (!plugin.empty()) add("-load", plugin);
  for (const std::string& flag : llvm_flags) {
    add("-mllvm", flag);
    if (is_driver && links) words.insert(words.end(), {"-Xlinker", "-plugin-opt=" + flag});
  }
  if (is_driver) words.emplace_back("--end-no-unused-arguments");
  words.insert(words.end(), arguments.begin() + is_frontend, arguments.end());
  return words;
}

fs::path Clang::build(std::string_view source, const std::string& ending) const {
  runtime::Hash key = identity();
  key.add(source);
  return runtime::cached_file(key, ending, [&](const fs::path& result) {
    const fs::path headers = fs::canonical(path_).parent_path().parent_path() / "include";
    require(fs::exists(headers / "llvm/Config/llvm-config.h"),
            "a plugin for {} needs LLVM's headers in {}; on Debian, install llvm-{}-dev", name_,
            headers.string(), version_);
    const fs::path file = result.parent_path() / "plugin.cpp";
    File(file, O_WRONLY | O_CREAT).write(source);
    output_of({path_, "--driver-mode=g++", "-std=c++17", "-O1", "-fPIC", "-fno-rtti", "-fno-exceptions",
               "-DNDEBUG", "-isystem", headers, ending == ".o" ? "-c" : "-shared", file, "-o", result});
  });
}

}  // namespace ingot::mlgo
