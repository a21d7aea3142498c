#pragma once

#include "mlgo/clang.h"
#include "training/module.h"

namespace ingot::training {

// An entry of a compile_commands.json.
struct CompileCommand {
  std::string name;  // The file, below the folder that all the sources share.
  std::filesystem::path directory, file;
  std::string compiler;  // Without ccache or the like.
  Words arguments;
};

// Those for C and C++ sources.
std::vector<CompileCommand> read_compile_commands(const std::filesystem::path& database);

// The build's own compiler, if that is a clang that will do. Otherwise empty.
std::string clang_of(const CompileCommand& command);

// Runs the front end, unless `cache` has its result and no source has changed. It writes nowhere else but to
// `scratch`, which is a name for files to start with.
Module extract_module(const CompileCommand& command, const mlgo::Clang& clang, const Words& launcher,
                      const std::filesystem::path& cache, const std::string& scratch);

}  // namespace ingot::training
