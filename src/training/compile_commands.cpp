#include "training/compile_commands.h"

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "support/error.h"
#include "support/text.h"
#include "training/command_line.h"

namespace ingot::training {
namespace {

namespace fs = std::filesystem;

bool is_wrapper(const std::string& word) {
  static const std::set<fs::path> kWrappers{"ccache", "sccache", "distcc", "icecc", "ingot-mlgo-launch"};
  return kWrappers.contains(fs::path(word).filename()) || word.starts_with("--policy=");
}

// Assembly and other languages have nothing to inline, and headers give no object.
bool is_source(const fs::path& file) {
  static const std::set<std::string> kEndings{".c",   ".cc", ".cp", ".cpp", ".cxx",
                                              ".c++", ".i",  ".ii", ".m",   ".mm"};
  return kEndings.contains(to_lower(file.extension())) && !file.filename().native().starts_with("cmake_pch.");
}

void name_by_files(std::vector<CompileCommand>& commands) {
  fs::path shared = commands.empty() ? "" : commands[0].file.parent_path();
  for (const CompileCommand& command : commands) {
    while (*command.file.lexically_relative(shared).begin() == "..") shared = shared.parent_path();
  }
  for (CompileCommand& command : commands) command.name = command.file.lexically_relative(shared);
}

// A build that already has a policy is measured without it.
bool loads_a_policy(const std::string& word, const fs::path& directory) {
  constexpr std::string_view kFlag = "-fpass-plugin=";
  if (!word.starts_with(kFlag)) return false;
  const fs::path plugin = directory / word.substr(kFlag.size());
  return !fs::exists(plugin) || File(plugin).contents().find("ingot-inliner") != std::string::npos;
}

Words driver_command(const CompileCommand& command, const mlgo::Clang& clang) {
  Words words{clang.path(), "-###", "-w"};
  // Clang takes both from the name that it is called by.
  const std::string called = fs::path(command.compiler).filename();
  if (called.find("++") != std::string::npos) words.emplace_back("--driver-mode=g++");
  static const std::regex kCrossCompiler(R"((\w+-\w+(-\w+)*)-(gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?)");
  if (std::smatch parts; std::regex_match(called, parts, kCrossCompiler))
    words.push_back("--target=" + parts.str(1));
  std::ranges::copy_if(command.arguments, std::back_inserter(words), [](const std::string& word) {
    return !word.starts_with("-save-temps") && !word.starts_with("--save-temps");
  });
  return words;
}

// What the driver would give the compiler proper, where each file that is written has a flag of its own.
Words frontend_arguments(const CompileCommand& command, const mlgo::Clang& clang) {
  const File printed = anonymous_file();
  const int status = Process(driver_command(command, clang),
                             {printed.descriptor(), printed.descriptor(), 0, command.directory})
                         .wait();
  Words job;
  for (const std::string& line : split(printed.contents(), '\n')) {
    if (line.starts_with(" \"") && job.empty()) job = words_of(line);
    require(line.starts_with(" \"") || line.find("error: ") == std::string::npos, "{}", line);
  }
  require(status == 0 && job.size() > 4 && job[1] == "-cc1", "its command does not compile C or C++");
  const auto asks_for_lto = [](const std::string& word) { return word.starts_with("-flto="); };
  require(std::ranges::none_of(job, asks_for_lto),
          "with -flto the link inlines again; configure without it, or use a ThinLTO corpus");
  require(std::ranges::count(job, "-emit-obj") == 1, "its command does not give an object");

  Words kept;
  for (size_t i = 1; i < job.size(); ++i) {
    // A precompiled header may be missing, or of another compiler. CMake includes its source as well.
    if (job[i] == "-include-pch" && std::ranges::count(job, "-include") > 0) {
      ++i;
    } else if (!job[i].starts_with("-debug-info-kind=") && !job[i].starts_with("-fembed-bitcode") &&
               job[i] != "-fcolor-diagnostics" && !loads_a_policy(job[i], command.directory)) {
      kept.push_back(job[i]);
    }
  }
  return without_build_files(kept);
}

std::string stamp_of(const Words& files, const fs::path& directory) {
  runtime::Hash stamp;
  for (const std::string& file : files) {
    if (fs::exists(directory / file)) stamp.add_program(directory / file);
  }
  return stamp.text();
}

// The file has a line for each header, escaped as in C.
Words headers_listed_in(const fs::path& list) {
  std::set<std::string> headers;
  for (const std::string& line : split(File(list, O_RDONLY | O_CREAT).contents(), '\n'))
    headers.insert(replace_all(replace_all(line, "\\\"", "\""), "\\\\", "\\"));
  return {headers.begin(), headers.end()};
}

}  // namespace

std::vector<CompileCommand> read_compile_commands(const fs::path& database) try {
  const auto entries = nlohmann::json::parse(File(database).contents());
  require(entries.is_array(), "{} is not a list of commands", database.string());
  std::vector<CompileCommand> commands;
  for (const nlohmann::json& entry : entries) {
    const fs::path directory =
        fs::absolute(database).parent_path() / entry.at("directory").get<std::string>();
    const fs::path file = (directory / entry.at("file").get<std::string>()).lexically_normal();
    const Words words = entry.contains("arguments") ? entry["arguments"].get<Words>()
                                                    : words_of(entry.at("command").get<std::string>());
    const auto compiler = std::ranges::find_if_not(words, is_wrapper);
    require(compiler != words.end(), "{} has no command for {}", database.string(), file.string());
    if (is_source(file)) commands.push_back({"", directory, file, *compiler, {compiler + 1, words.end()}});
  }
  name_by_files(commands);
  return commands;
} catch (const nlohmann::json::exception& error) {
  fail("{}: {}", database.string(), error.what());
}

std::string clang_of(const CompileCommand& command) {
  const bool is_path = command.compiler.find('/') != std::string::npos;
  const auto found =
      find_program(is_path ? (command.directory / command.compiler).native() : command.compiler);
  // No other program that the build names is run.
  if (!found || fs::canonical(*found).filename().native().find("clang") == std::string::npos) return "";
  // Under a name with ++, it would take C for C++.
  const fs::path plain = found->parent_path() / replace_all(found->filename(), "++", "");
  const bool has_twin = fs::exists(plain) && fs::equivalent(plain, *found);
  const std::string clang = has_twin ? plain : fs::canonical(*found);
  return mlgo::clang_version(clang) >= mlgo::kOldestClang ? clang : "";
}

Module extract_module(const CompileCommand& command, const mlgo::Clang& clang, const Words& launcher,
                      const fs::path& cache, const std::string& scratch) try {
  require(fs::is_directory(command.directory), "there is no folder {}", command.directory.string());
  const Words arguments = frontend_arguments(command, clang);
  runtime::Hash key = clang.identity();
  key.add(command.directory.native());
  for (const std::string& word : arguments) key.add(word);
  const fs::path bitcode = cache / (key.text() + ".bc");
  const fs::path record = cache / (key.text() + ".sources");  // Their names, and then their stamp.

  Words sources = fs::exists(record) ? split(File(record).contents(), '\0') : Words{};
  const std::string stamp = sources.empty() ? "" : sources.back();
  if (!sources.empty()) sources.pop_back();
  if (!fs::exists(bitcode) || stamp != stamp_of(sources, command.directory)) {
    Words frontend = launcher;
    frontend.push_back(clang.path());
    // The order of uses steers some passes, so it must survive for the object to be the build's.
    std::ranges::replace_copy(arguments, std::back_inserter(frontend), "-emit-obj", "-emit-llvm-bc");
    frontend.insert(frontend.end(), {"-disable-llvm-passes", "-emit-llvm-uselists", "-sys-header-deps",
                                     "-header-include-file", scratch + ".headers",
                                     "-fmodules-cache-path=" + scratch + ".modules", "-o", scratch + ".bc"});
    output_of(frontend, command.directory);
    sources = headers_listed_in(scratch + ".headers");
    sources.push_back(command.file);
    std::string text;
    for (const std::string& source : sources) text += source + '\0';
    File(scratch + ".sources", O_WRONLY | O_CREAT).write(text + stamp_of(sources, command.directory));
    runtime::publish(scratch + ".bc", bitcode);
    fs::rename(scratch + ".sources", record);
  }
  // The driver ends with -x, the language and the source.
  Module module{command.name, "", {arguments.begin(), arguments.end() - 2}, {bitcode}, command.directory};
  module.arguments.insert(module.arguments.end(), {"ir", bitcode});
  return module;
} catch (const Error& error) {
  return {command.name, error.what()};
}

}  // namespace ingot::training
