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

constexpr int kOldestClang = 19;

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

}  // namespace

std::string default_clang() {
  const std::string chosen = environment("INGOT_CLANG");
  return chosen.empty() ? "clang" : chosen;
}

fs::path launcher_path() { return runtime::find_compiler().parent_path() / "ingot-mlgo-launch"; }

Clang::Clang(const std::string& name) : name_(name) {
  const auto found = find_program(name);
  require(found.has_value(), "there is no program {}", name);
  path_ = *found;
  // Asking takes longer than all else that the launcher does.
  const fs::path answer = runtime::cached_file(identity_of(path_), ".version", [&](const fs::path& file) {
    File(file, O_WRONLY | O_CREAT).write(output_of({path_, "--version"}));
  });
  const std::string text = File(answer).contents();
  is_linker_ = text.find("clang version ") == std::string::npos;
  const std::string_view label = is_linker_ ? "LLD " : "clang version ";
  require(text.find(label) != std::string::npos, "{} is neither clang nor ld.lld", name);
  version_ = static_cast<int>(std::strtol(&text[text.find(label) + label.size()], nullptr, 10));
  require(version_ >= kOldestClang, "{} is too old: it is version {}, and {} or later is needed", name,
          version_, kOldestClang);
}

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
  runtime::Hash key = identity_of(path_);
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
