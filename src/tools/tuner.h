#pragma once

#include "driver/compile.h"

namespace ingot {

struct Tuned {
  cpu::Tuning tuning;  // With the options' choices for other CPUs and kernels.
  size_t kernels = 0, changed = 0;
  double share_saved = 0;  // Of the time of a call.
};

// Times each kernel's variants on this machine, unless the options have a choice for every kernel.
Tuned tune(const Graph& graph, CompileOptions options, const std::vector<Tensor>& inputs);

// Throws an Error that names the file.
cpu::Tuning read_tuning(const std::filesystem::path& path);
std::string to_json(const cpu::Tuning& tuning);

}  // namespace ingot
