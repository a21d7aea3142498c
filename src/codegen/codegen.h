#pragma once

#include "codegen/module.h"
#include "plan/program.h"

namespace ingot::codegen {

struct CodegenOptions {
  std::string name;
  Target target;
  std::string manifest;
  bool reproducible = false;
  // Counts each kernel's cycles and calls in the array that NAME_counters() returns. For one CPU and one
  // thread.
  bool profile = false;
  std::function<void(const std::string&)> show_llvm_ir;
  bool shares_weights = false;                        // As in CompileOptions.
  std::function<void(size_t, size_t)> show_progress;  // As in Module::compile.
};

struct Generated {
  Object object;
  std::vector<const plan::Step*> counted;  // The program's steps in the order of their counters.
};

// Emits the functions of the C interface.
Generated generate(const plan::Program& program, const CodegenOptions& options);

}  // namespace ingot::codegen
