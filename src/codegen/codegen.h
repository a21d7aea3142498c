#pragma once

#include "codegen/module.h"
#include "schedule/cpu/schedule.h"

namespace ingot::codegen {

struct CodegenOptions {
  std::string name;
  std::string manifest;
  // Counts each kernel's cycles and calls in the array that NAME_counters() returns. For one CPU and one
  // thread.
  bool profile = false;
  bool shares_weights = false;  // As in CompileOptions.
};

// Emits the functions of the C interface. Returns the plan's steps in the order of their counters.
std::vector<const loops::Step*> generate(Module& module, const cpu::Plan& plan, const cpu::Schedule& schedule,
                                         const CodegenOptions& options);

}  // namespace ingot::codegen
