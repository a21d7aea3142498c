#pragma once

#include <set>

#include "training/compiler.h"

// What the search can change, and what each change is worth.
//
// A compile gives the size of every function, and a decision reaches only a few of them: the caller, those
// that the caller is inlined into, and the callee, which may no longer be needed. So one build prices
// hundreds of moves, provided that no two reach the same function.
namespace ingot::training {

// One decision for all calls of a function, or for those in one caller.
struct Flip {
  Name callee, caller;
  bool inlines;

  auto operator<=>(const Flip&) const = default;
  void apply_to(Advice& advice) const;
};

struct Move {
  Flip flip;
  std::vector<const Step*> steps;  // Those that it reverses, one for each set of features.
  size_t call_count = 0;
  int64_t toll = 0;  // The most that it could save of those.
  std::vector<Name> reach;
  size_t context = 0;  // While this hash stays, so does the price.
};

// What the search makes least: the linked size, and a toll on growth in the modules that near LLVM's limit.
struct LinkedBuild {
  LinkedBuild() = default;
  // The tolls are in bytes for an instruction, one for each module.
  LinkedBuild(Build compiled, const LinkRules& rules, const std::vector<double>& tolls);

  bool keeps(Name function) const { return linked.functions.contains(function); }
  int64_t cost_of(Name function) const;

  Build build;
  Linked linked;
  int64_t cost = 0;
  std::unordered_map<Name, int64_t> tolls_by_caller;
  std::unordered_map<Name, int64_t> tolls_by_callee;
};

// Where each function's body has ended up.
class Inlinings {
 public:
  explicit Inlinings(const LinkedBuild& current);

  // The function and those that it is part of, as far as they lead to one that the link keeps.
  const std::vector<Name>& hosts_of(Name function);

 private:
  const LinkedBuild& current_;
  std::unordered_map<Name, std::set<Name>> inlined_into_;
  std::unordered_map<Name, std::vector<Name>> hosts_;
};

// Those that can change what the link keeps.
std::vector<Move> moves_in(const LinkedBuild& current);

struct Outcome {
  int64_t gain = 0;
  bool is_clear = true;             // Or else it has met another move.
  std::vector<Name> further_reach;  // As where a function has shrunk, and so is now inlined.
};

// What each move has done, in a trial that made them all.
std::vector<Outcome> outcomes_of(const std::vector<const Move*>& moves, const LinkedBuild& current,
                                 const LinkedBuild& trial);

}  // namespace ingot::training
