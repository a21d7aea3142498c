#include "training/program.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include "support/error.h"
#include "support/text.h"
#include "training/command_line.h"
#include "training/corpus.h"
#include "training/jobs.h"

namespace ingot::training {
namespace {

namespace fs = std::filesystem;

const std::string kDatabase = "compile_commands.json";
const std::string kDescription = "corpus_description.json";
const std::string kObjectsWord = "{objects}";
const std::string kOutputWord = "{output}";

// Compiles run in other folders than ours, so the program needs its whole path.
Words user_command(const std::string& command) {
  Words words = words_of(command);
  if (words.empty()) return words;
  const auto program = find_program(words[0]);
  require(program.has_value(), "there is no program {}", words[0]);
  words[0] = *program;
  return words;
}

Words link_command(const std::string& command) {
  Words words = user_command(command);
  require(words.empty() || (std::ranges::count(words, kObjectsWord) == 1 &&
                            command.find(kOutputWord) != std::string::npos),
          "--link needs {0} and {1}, as in --link 'clang++ {0} -o {1}'", kObjectsWord, kOutputWord);
  return words;
}

fs::path index_of(const fs::path& given) {
  require(fs::exists(given), "there is no folder {}", given.string());
  if (!fs::is_directory(given)) return given;
  for (const std::string& name : {kDescription, kDatabase}) {
    if (fs::exists(given / name)) return given / name;
  }
  for (const fs::path& below : fs::directory_iterator(given)) {
    std::error_code error;
    require(!fs::exists(below / kDatabase, error) && !fs::exists(below / kDescription, error),
            "{} has no {} or {}; did you mean {}?", given.string(), kDatabase, kDescription, below.string());
  }
  fail(
      "{} has no {} or {}; CMake writes the first with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and `bear -- "
      "make` "
      "for any build",
      given.string(), kDatabase, kDescription);
}

fs::path cache_for(const ProgramOptions& options) {
  runtime::Hash key;
  key.add(fs::canonical(options.folder).native());
  const fs::path folder = options.work.empty() ? runtime::private_cache_folder() / (key.text() + ".training")
                                               : fs::absolute(options.work);
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "cannot create {}: {}", folder.string(), error.message());
  return folder;
}

}  // namespace

Program::Sources Program::read_sources(const ProgramOptions& options) {
  const fs::path index = index_of(options.folder);
  Sources sources;
  if (index.filename() == kDescription) {
    sources.corpus = read_corpus(index);
  } else {
    sources.commands = read_compile_commands(index);
  }
  require(!sources.corpus.empty() || !sources.commands.empty(), "{} has no modules of C or C++",
          index.string());
  for (const std::string& pattern : options.excluded) {
    const auto fits = [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
    const auto fits_module = [&](const auto& module) { return fits(module.name) || fits("/" + module.name); };
    // A source may be compiled twice, for a static and a shared library.
    const auto fits_command = [&](const CompileCommand& command) {
      const auto flag = std::ranges::find(command.arguments, "-o");
      return fits_module(command) || (command.arguments.end() - flag > 1 && fits(flag[1]));
    };
    if (std::erase_if(sources.corpus, fits_module) + std::erase_if(sources.commands, fits_command) == 0)
      fmt::print(stderr, "ingot: warning: --exclude {} leaves out nothing more\n", pattern);
  }
  require(!sources.corpus.empty() || !sources.commands.empty(), "--exclude leaves no module");
  return sources;
}

std::string Program::choose_clang() const {
  if (!options_.clang.empty()) return options_.clang;
  if (sources_.commands.empty()) return mlgo::default_clang(version_of_bitcode(sources_.corpus[0]));
  const std::string own = environment("INGOT_CLANG").empty() ? clang_of(sources_.commands[0]) : "";
  return own.empty() ? mlgo::default_clang() : own;
}

Program::Program(const ProgramOptions& options)
    : options_(options),
      launcher_(user_command(options.launcher)),
      link_(link_command(options.link)),
      sources_(read_sources(options)),
      clang_(choose_clang()),
      cache_(cache_for(options)),
      workspace_(cache_) {
  for (const Module& module : sources_.corpus) {
    const int version = version_of_bitcode(module);
    require(version == 0 || version == clang_.version(),
            "the corpus is of another clang: version {} made {}, but {} is version {}; {}", version,
            module.name, clang_.name(), clang_.version(),
            version < mlgo::kOldestClang ? "make it again with that one"
                                         : fmt::format("use --clang clang-{}", version));
  }
}

std::string Program::other_compiler() const {
  if (sources_.commands.empty()) return "";
  const std::string own = clang_of(sources_.commands[0]);
  return !own.empty() && fs::equivalent(own, clang_.path()) ? "" : sources_.commands[0].compiler;
}

std::vector<Module> Program::extract_modules() const {
  if (!sources_.corpus.empty()) return sources_.corpus;
  std::vector<Module> modules(sources_.commands.size());
  run_jobs(modules.size(), jobs(), "sources", [&](size_t i) {
    modules[i] = extract_module(sources_.commands[i], clang_, launcher_, cache_,
                                scratch() / fmt::format("source{}", i));
  });
  return modules;
}

std::string Program::compile(const Module& module, const Words& compiler, const Words& flags,
                             const fs::path& output) const {
  Words command = launcher_;
  for (const Words& part : {compiler, module.arguments, flags, Words{"-o", output}})
    command.insert(command.end(), part.begin(), part.end());
  output_of(command, module.directory);
  std::string object = File(output).contents();
  fs::remove(output);
  return object;
}

Binary Program::link(size_t count, const std::function<std::string(size_t)>& object) const {
  const fs::path folder = scratch() / "link";
  fs::remove_all(folder);
  fs::create_directory(folder);
  Words objects;
  for (size_t i = 0; i < count; ++i)
    File(objects.emplace_back(folder / fmt::format("{}.o", i)), O_WRONLY | O_CREAT).write(object(i));
  Words command;
  for (const std::string& word : link_) {
    const Words more =
        word == kObjectsWord ? objects : Words{replace_all(word, kOutputWord, (folder / "binary").native())};
    command.insert(command.end(), more.begin(), more.end());
  }
  try {
    output_of(command);
    return Binary(File(folder / "binary").contents());
  } catch (const Error& error) {
    fail("the link failed: {}\n{} stands for all {} modules; --exclude leaves out those of other programs",
         error.what(), kObjectsWord, count);
  }
}

LinkRules Program::rules_of(const Binary& binary, const Objects& objects) const {
  return training::rules_of(binary, objects,
                            options_.link.find("-gc-sections") != std::string::npos &&
                                options_.link.find("-no-gc-sections") == std::string::npos);
}

}  // namespace ingot::training
