#pragma once

#include "support/process.h"

namespace ingot::training {

// A translation unit, as bitcode that is not yet optimised.
struct Module {
  std::string name;
  std::string failure;                        // Why it is left out.
  Words arguments;                            // From -cc1 on, all but the output.
  std::vector<std::filesystem::path> inputs;  // The bitcode first.
  std::filesystem::path directory;            // Where to compile it.
};

}  // namespace ingot::training
