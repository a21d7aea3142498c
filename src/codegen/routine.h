#pragma once

#include <map>

#include "codegen/dim_emitter.h"
#include "codegen/next_tile.h"
#include "codegen/weight_blocks.h"
#include "plan/program.h"

namespace ingot::codegen {

// The kernels emitted so far, by CPU and text.
struct KernelFunctions {
  std::map<std::string, llvm::Function*> functions;
  std::map<std::string, int> variants;  // How many differ from a text only in their constants.
};

// Emits routines for one CPU, with one function for each distinct kernel.
//
// A routine's function takes (inputs, outputs, scratch, first row, rows, dims, state, status, NextTile's
// queue).
class RoutineEmitter {
 public:
  // If `counters` is set, each kernel adds the cycles it takes and its number of calls to its own pair of
  // int64s there.
  RoutineEmitter(Module& module, const plan::Program& program, const Cpu& cpu, const WeightBlocks& weights,
                 Pointer counters, KernelFunctions& kernels)
      : module_(module),
        program_(program),
        cpu_(cpu),
        weights_(weights),
        counters_(counters),
        next_tile_(program),
        kernels_(kernels) {}

  llvm::Function* define(const plan::Routine& routine) { return define(routine, routine.steps); }
  const NextTile& next_tile() const { return next_tile_; }
  // The steps that have counters, in their order.
  const std::vector<const plan::Step*>& counted() const { return counted_; }

 private:
  struct Frame;

  llvm::Function* define(const plan::Routine& routine, std::span<const plan::Step> steps);
  void emit_steps(Frame& frame, std::span<const plan::Step> steps);
  void emit_strips(Frame& frame, const plan::Strips& strips);
  void emit_call(Frame& frame, const plan::Step& step);
  Pointer pointer_to(Frame& frame, int buffer, const Dim& extra_bytes = 0);
  std::string next_name(std::string_view kind) {
    return fmt::format("{}.{}.{}", kind, cpu_.name, functions_++);
  }

  Module& module_;
  const plan::Program& program_;
  const Cpu& cpu_;
  const WeightBlocks& weights_;
  Pointer counters_;
  NextTile next_tile_;
  KernelFunctions& kernels_;
  std::vector<const plan::Step*> counted_;
  int functions_ = 0;
};

// Binds each of the program's axes to its entry in the array `dims`.
void bind_axes(const plan::Program& program, Pointer array, VectorBuilder& builder, DimEmitter& dims);

}  // namespace ingot::codegen
