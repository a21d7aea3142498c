#pragma once

#include "loops/program.h"
#include "target/machine.h"

namespace ingot::cpu {

using loops::Buffer;
using loops::Expr;
using loops::has;
using loops::in_full_chunk;
using loops::Index;
using loops::Kernel;
using loops::LoopSet;
using loops::may_be_shorter_than;
using loops::Program;
using loops::Routine;
using loops::Step;
using loops::Steps;
using loops::Strided;
using loops::Strips;

// Blocks of so many columns are transposed in registers.
inline constexpr int kTransposedColumns = 4;

// How a kernel uses vectors, whatever their width.
struct Vectors {
  int vector_loop = -1;           // The loop whose positions fill the lanes, or -1 for scalar code.
  std::vector<int> padded_loads;  // These may read a whole vector even where the loop ends sooner.
  int weights_in_element = 1;     // Of its panels.
  bool far_weights = false;       // Its weights are not in the second-level cache when it starts.
  bool small_bytes = false;       // No two neighbouring products of its byte dots can pass what int16 holds.
  // Mostly those of two neighbouring words cannot either. A third factor, if there is one, tells where they
  // can.
  bool joins_words = false;

  bool is_padded(int load) const { return std::ranges::count(padded_loads, load) > 0; }
  bool operator==(const Vectors&) const = default;
};

struct VectorKernel : Kernel, Vectors {
  // Whether the vector loop is a parallel one, so that each lane has a result of its own.
  bool lanes_hold_results() const { return vector_loop >= 0 && vector_loop < parallel; }
  // Whether the contraction's second factor lies in panels.
  bool has_panels() const { return is_padded(factor_load(1)); }
};

// The steps of a kernel's reduction, at typical sizes.
int64_t typical_steps(const Kernel& kernel);
// How many of a contraction's results use each element of its second factor.
Dim rows_of_product(const Kernel& kernel);

// A loop along which an address is contiguous while lanes along `lane_loop` stride through it, so that blocks
// can be loaded and transposed in registers. -1 if there is none.
int transposing_loop(const Kernel& kernel, const Dim& address, int lane_loop);

// Its loops, with the vector loop marked.
std::string heading(const VectorKernel& kernel);

}  // namespace ingot::cpu
