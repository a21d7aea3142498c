#pragma once

#include "codegen/team.h"
#include "schedule/cpu/schedule.h"

namespace ingot::codegen {

enum RunArgument { kRunDims, kRunInputs, kRunOutputs, kRunState, kRunScratch, kRunTeam, kRunArgumentCount };

// The function's own arguments as far as net_run has them, and then `team`.
std::vector<llvm::Value*> run_arguments(VectorBuilder& builder, Pointer team);

// The bodies of net_task_count, net_scratch_bytes_parallel and net_run_parallel, for sizes that are valid.
class ParallelRun {
 public:
  // `dims` knows the model's axes.
  ParallelRun(const cpu::Plan& plan, const cpu::Threading& threading, VectorBuilder& builder,
              DimEmitter& dims, const Vec& workers);

  Vec task_count() const { return tasks_; }
  Vec scratch_bytes() const;
  // `run` takes a RunArgument each.
  Vec run(Module& module, const Cpu& baseline, Teamwork& teamwork, llvm::Function* run) const;

 private:
  llvm::Function* define_part(Module& module, const Cpu& baseline, llvm::Function* run) const;
  Vec first_outcome(Pointer outcomes) const;

  const cpu::Plan& plan_;
  const cpu::Threading& threading_;
  VectorBuilder& builder_;
  DimEmitter& dims_;
  Vec splits_batch_, tasks_;
};

}  // namespace ingot::codegen
