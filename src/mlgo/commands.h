#pragma once

#include "mlgo/clang.h"

// LLVM's ML-guided optimisations, with a stock clang. Each command returns its exit status, or throws an
// Error.
namespace ingot::mlgo {

// The words are [--policy=DIR] [CLANG] ARGS...
int launch(const Words& words);

// Writes a library for -fpass-plugin.
int write_plugin(const std::filesystem::path& policy, const std::string& clang,
                 const std::filesystem::path& output);

// The part of that library which every policy shares, and the trainer's own plugin. They are cached.
std::filesystem::path build_inliner(const Clang& clang);
std::filesystem::path build_probe(const Clang& clang);

// The path of ingot-mlgo-launch.
std::filesystem::path launcher_path();

}  // namespace ingot::mlgo
