#pragma once

#include "mlgo/plugins/advice.h"

namespace ingot::training {

// A forest as LLVM and ml-compiler-opt take a policy: the names and contents of the files in its folder.
std::map<std::string, std::string> policy_files(const mlgo::Forest& forest);

}  // namespace ingot::training
