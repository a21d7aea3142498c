#pragma once

#include "training/module.h"

namespace ingot::training {

// Reads a corpus_description.json, as ml-compiler-opt does.
std::vector<Module> read_corpus(const std::filesystem::path& description);

// The version of the clang that wrote a module's bitcode, or 0 if that does not tell.
int version_of_bitcode(const Module& module);

}  // namespace ingot::training
