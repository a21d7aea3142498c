#pragma once

#include <unordered_map>

#include "loops/lower.h"
#include "schedule/cpu/forest.h"
#include "schedule/cpu/vector_kernel.h"
#include "schedule/weights_file.h"

namespace ingot::cpu {

struct PlanOptions {
  bool reproducible = false;  // Sums run in one order, whatever the CPU and the batch size.
};

// A program whose loops and memory suit a CPU. It is the same for every level, so that they share the
// weights.
struct Plan : Program {
  Plan() = default;
  explicit Plan(Program program) : Program(std::move(program)) {}
  Plan(Plan&&) noexcept = default;
  Plan& operator=(Plan&&) noexcept = default;
  Plan(const Plan&) = delete;  // `vectors` points into the routines.
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  std::unordered_map<const Kernel*, Vectors> vectors;
  ForestPlans forests;
  Weights weights;
  std::optional<WeightsFile> weights_file;
  std::vector<int64_t> initial_state;  // For each slot, an offset in the weights.
  Dim scratch_bytes;

  // Whether a call is over with its last chunk. A later routine, or a caller who asks for a size from the
  // data, needs what all chunks have left.
  bool chunks_do_all() const { return chunking && once.steps.empty() && measures.empty(); }
  VectorKernel with_vectors(const Kernel& kernel) const { return {kernel, vectors.at(&kernel)}; }
};

loops::Preferences preferences();

Plan make_plan(Program program, const PlanOptions& options);

// Throws an InternalError.
void verify(const Plan& plan);
std::string to_string(const Plan& plan);

}  // namespace ingot::cpu
