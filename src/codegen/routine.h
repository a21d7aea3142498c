#pragma once

#include "codegen/dim_emitter.h"
#include "codegen/team.h"
#include "codegen/weight_blocks.h"
#include "schedule/cpu/schedule.h"

namespace ingot::codegen {

// Emits routines for one level of a schedule, and each of its functions when it is first called.
//
// A routine's function takes (inputs, outputs, scratch, first row, rows, dims, state, status, the queue of
// next_chunk.h, the team of team.h).
class RoutineEmitter {
 public:
  // If `counters` is set, each kernel adds the cycles it takes and its number of calls to its own pair of
  // int64s there.
  RoutineEmitter(Module& module, Teamwork& teamwork, const cpu::Plan& program, const cpu::Schedule& schedule,
                 size_t level, const WeightBlocks& weights, Pointer counters,
                 std::vector<llvm::Function*>& defined)
      : module_(module),
        teamwork_(teamwork),
        program_(program),
        schedule_(schedule),
        level_(level),
        cpu_(*schedule.target.cpus[level]),
        weights_(weights),
        counters_(counters),
        defined_(defined) {}

  llvm::Function* define(const loops::Routine& routine) { return define(routine, routine.steps); }
  // The steps that have counters, in their order.
  const std::vector<const loops::Step*>& counted() const { return counted_; }

 private:
  struct Frame;

  llvm::Function* define(const loops::Routine& routine, std::span<const loops::Step> steps);
  void bind_sizes(Frame& frame);
  void emit_steps(Frame& frame, std::span<const loops::Step> steps);
  void emit_strips(Frame& frame, const loops::Strips& strips);
  // Only so many of its steps.
  void emit_strip(Frame& frame, const loops::Strips& strips, const Dim& number, size_t steps);
  void emit_shared_strips(Frame& frame, const loops::Step& step);
  llvm::Function* define_shared_strips(const loops::Routine& routine, const cpu::SharedStrips& shared);
  void emit_call(Frame& frame, const loops::Step& step);
  void emit_kernel_call(Frame& frame, const loops::Step& step);
  void emit_invocation(Frame& frame, const loops::Invocation& call);
  void emit_measured(Frame& frame, const loops::Measured& measured);
  Vec count_of(Frame& frame, const loops::Measured& measured);
  Pointer pointer_to(Frame& frame, int buffer, const Dim& extra_bytes = 0);
  std::string next_name(std::string_view kind) {
    return fmt::format("{}.{}.{}", kind, cpu_.name, functions_++);
  }

  Module& module_;
  Teamwork& teamwork_;
  const cpu::Plan& program_;
  const cpu::Schedule& schedule_;
  size_t level_;
  const Cpu& cpu_;
  const WeightBlocks& weights_;
  Pointer counters_;
  std::vector<llvm::Function*>& defined_;  // By function of the schedule. Levels share some.
  std::vector<const loops::Step*> counted_;
  std::vector<const loops::Measured*> around_;  // The steps that are being emitted.
  int functions_ = 0;
};

}  // namespace ingot::codegen
