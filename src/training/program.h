#pragma once

#include "mlgo/clang.h"
#include "mlgo/workspace.h"
#include "training/commands.h"
#include "training/compile_commands.h"
#include "training/linking.h"

namespace ingot::training {

// The user's modules, and the tools that compile and link them.
class Program {
 public:
  // Reads the build or the corpus, and chooses a clang.
  explicit Program(const ProgramOptions& options);

  // Runs the front end on a build's sources. Some of the modules may have failed.
  std::vector<Module> extract_modules() const;

  const mlgo::Clang& clang() const { return clang_; }
  // Empty unless the build names another compiler.
  std::string other_compiler() const;
  unsigned jobs() const { return options_.jobs; }
  // The folder that lasts from run to run, and the one that does not.
  const std::filesystem::path& cache() const { return cache_; }
  const std::filesystem::path& scratch() const { return workspace_.folder(); }

  // Returns the object, which is in `output` meanwhile. `compiler` is clang, or a command that ends in it.
  std::string compile(const Module& module, const Words& compiler, const Words& flags,
                      const std::filesystem::path& output) const;

  bool can_link() const { return !link_.empty(); }
  // Runs the user's command.
  Binary link(size_t count, const std::function<std::string(size_t)>& object) const;
  // Those of the user's command, which gave the binary.
  LinkRules rules_of(const Binary& binary, const Objects& objects) const;

 private:
  struct Sources {
    std::vector<CompileCommand> commands;
    std::vector<Module> corpus;
  };
  static Sources read_sources(const ProgramOptions& options);
  std::string choose_clang() const;

  ProgramOptions options_;
  Words launcher_, link_;
  Sources sources_;
  mlgo::Clang clang_;
  std::filesystem::path cache_;
  mlgo::Workspace workspace_;
};

}  // namespace ingot::training
