#pragma once

#include "support/process.h"

namespace ingot::mlgo {

struct CorpusModule {
  std::string name;
  Words arguments;  // All but the output.
};

// Reads a folder with a corpus_description.json, as ml-compiler-opt does.
std::vector<CorpusModule> read_corpus(const std::filesystem::path& folder);

}  // namespace ingot::mlgo
