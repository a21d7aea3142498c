// How compiled code hands work to the caller's executor. No task ever waits for another.
#pragma once

#include "codegen/dim_emitter.h"
#include "codegen/module.h"

namespace ingot::codegen {

// A team is so many words, which tell a call what to do and with whom.
enum TeamField { kExecutor, kContext, kWorkers, kFirstRowOfTeam, kEndRowOfTeam, kStridedCall, kTeamFields };

// One thread, for all rows.
Pointer lone_team(VectorBuilder& builder);
// The same on the stack, but for these words.
Pointer team_with(VectorBuilder& builder, const std::map<TeamField, llvm::Value*>& changes);
Vec field_of(VectorBuilder& builder, Pointer team, TeamField field);

// A shared function does the stretch [from, to) of its work, counted in 65,536ths, for the task of this
// number. Its other arguments are in an array of words.
enum SharedArgument { kWords, kFrom, kTo, kTask };
inline const std::vector<Slot> kSharedSlots{Slot::Pointer, Slot::I64, Slot::I64, Slot::I64};

// The first of `count` things that lies in the stretch from this bound on.
Vec share_of(const Vec& count, const Vec& bound);

Pointer stacked_words(VectorBuilder& builder, const std::vector<llvm::Value*>& values);

class Teamwork {
 public:
  Teamwork(Module& module, const Cpu& baseline, int64_t least_task_work)
      : module_(module), baseline_(baseline), least_task_work_(least_task_work) {}

  // Runs all of a shared function.
  void share(VectorBuilder& builder, Pointer team, llvm::Function* function, Pointer words, const Vec& work);

 private:
  llvm::Function* define_task();
  llvm::Function* define_dealer();

  Module& module_;
  const Cpu& baseline_;
  int64_t least_task_work_;
  llvm::Function* dealer_ = nullptr;
};

// The loops of a shared function, whose rounds are counted through as if they were one loop.
class Stretch {
 public:
  // `rounds` are those of the shared loops, outermost first. Any further loops run whole.
  Stretch(VectorBuilder& builder, DimEmitter& dims, const Shape& rounds);

  // Runs what falls to this call of `count` rounds of the next loop, which has had `before` rounds.
  void loop(const Dim& before, const Dim& count, const std::function<void(const Dim&)>& body);

 private:
  DimEmitter& dims_;
  Vecs inner_;  // By loop: the innermost rounds in one of its own.
  size_t depth_ = 0;
  Vec begin_, end_;  // In innermost rounds, from the start of the next loop.
};

}  // namespace ingot::codegen
