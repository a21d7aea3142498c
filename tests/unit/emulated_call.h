#pragma once

#include "driver/compile.h"
#include "ir/evaluator.h"
#include "support/staged_files.h"

namespace ingot {

// Code for another architecture, linked with bare_client.c and called under qemu.
class Emulated {
 public:
  Emulated(const Compiled& compiled, std::string architecture);
  // It knows whether a check failed, but not which, and gives no variables.
  Evaluated call(const std::vector<Tensor>& inputs) const;

 private:
  const Compiled& compiled_;
  std::string architecture_;
  StagedFiles files_{std::filesystem::temp_directory_path()};
};

}  // namespace ingot
