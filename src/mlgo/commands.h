#pragma once

#include "support/process.h"

// LLVM's ML-guided optimisations, with a stock clang. Each command returns its exit status, or throws an
// Error.
namespace ingot::mlgo {

// The words are [--policy=DIR] [CLANG] ARGS...
int launch(const Words& words);

// Writes a library for -fpass-plugin.
int write_plugin(const std::filesystem::path& policy, const std::string& clang,
                 const std::filesystem::path& output);

struct Evaluation {
  std::filesystem::path corpus, policy;
  std::string clang;
  unsigned jobs;
  bool json = false;
};

int evaluate(const Evaluation& wanted);

// $INGOT_CLANG, or else `clang`.
std::string default_clang();

// The path of ingot-mlgo-launch.
std::filesystem::path launcher_path();

}  // namespace ingot::mlgo
