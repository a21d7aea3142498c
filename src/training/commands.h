#pragma once

#include <optional>

#include "support/process.h"

// Training and measuring inlining policies. Each command returns its exit status, or throws an Error.
namespace ingot::training {

// The program whose size counts.
struct ProgramOptions {
  std::filesystem::path folder;  // A build with a compile_commands.json, or a corpus.
  Words excluded;                // Patterns of modules.
  std::string clang;
  std::string link;      // A command with {objects} and {output}.
  std::string launcher;  // A command to put before each compile.
  std::filesystem::path work;
  unsigned jobs = 1;
};

struct TrainingOptions {
  std::filesystem::path output;
  std::optional<double> minutes;
  std::optional<size_t> compiles;
  uint64_t seed = 0;
};

int train(const ProgramOptions& program, const TrainingOptions& options);
int evaluate(const ProgramOptions& program, const std::filesystem::path& policy, bool as_json);

}  // namespace ingot::training
