#include "training/moves.h"

#include <cmath>
#include <ranges>

#include "support/hash.h"

namespace ingot::training {
namespace {

template <class Value>
void make_unique_sorted(std::vector<Value>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

int64_t entry_of(Name function, const std::unordered_map<Name, int64_t>& table) {
  const auto found = table.find(function);
  return found == table.end() ? 0 : found->second;
}

using StepsByCaller = std::map<Name, std::vector<const Step*>>;

Move make_move(const Flip& flip, std::ranges::subrange<StepsByCaller::const_iterator> callers,
               bool may_change_fate, Inlinings& inlinings, const LinkedBuild& current) {
  Move move{flip};
  std::set<mlgo::Features> seen;
  for (const auto& [caller, steps] : callers) {
    std::ranges::copy(inlinings.hosts_of(caller), std::back_inserter(move.reach));
    move.call_count += steps.size();
    std::ranges::copy_if(steps, std::back_inserter(move.steps),
                         [&](const Step* step) { return seen.insert(step->features).second; });
  }
  if (may_change_fate) move.reach.push_back(flip.callee);
  make_unique_sorted(move.reach);
  move.toll = flip.inlines ? 0 : entry_of(flip.callee, current.tolls_by_callee);
  move.context = hash_together(current.cost_of(flip.callee));
  for (const Name function : move.reach)
    move.context = hash_together(move.context, function, current.cost_of(function));
  return move;
}

}  // namespace

LinkedBuild::LinkedBuild(Build compiled, const LinkRules& rules, const std::vector<double>& tolls)
    : build(std::move(compiled)), linked(link(objects_of(build), rules)), cost(linked.bytes.total()) {
  for (size_t i = 0; i < build.size(); ++i) {
    if (tolls[i] == 0) continue;
    for (const Step* step : build[i]->steps) {
      const int64_t toll = std::lround(tolls[i] * step->growth);
      tolls_by_caller[step->caller] += toll;
      tolls_by_callee[step->callee] += toll;
      cost += toll;
    }
  }
}

int64_t LinkedBuild::cost_of(Name function) const {
  return entry_of(function, linked.functions) + entry_of(function, tolls_by_caller);
}

Inlinings::Inlinings(const LinkedBuild& current) : current_(current) {
  for (const auto& compiled : current.build) {
    for (const Step* step : compiled->steps) {
      if (step->inlines) inlined_into_[step->callee].insert(step->caller);
    }
  }
}

const std::vector<Name>& Inlinings::hosts_of(Name function) {
  const auto [entry, is_new] = hosts_.try_emplace(function);
  std::vector<Name>& result = entry->second;
  if (!is_new) return result;
  std::vector<Name> hosts;
  for (const Name caller : inlined_into_[function])
    std::ranges::copy(hosts_of(caller), std::back_inserter(hosts));
  if (!hosts.empty() || current_.keeps(function)) hosts.push_back(function);
  make_unique_sorted(hosts);
  return result = std::move(hosts);
}

void Flip::apply_to(Advice& advice) const {
  if (caller == Advice::kAnyCaller)
    advice.choices.erase(advice.choices.lower_bound({callee, 0}),
                         advice.choices.upper_bound({callee, ~Name{0}}));
  advice.choices[{callee, caller}] = inlines;
}

std::vector<Move> moves_in(const LinkedBuild& current) {
  Inlinings inlinings(current);
  std::map<Flip, StepsByCaller> reversible;
  for (const auto& compiled : current.build) {
    for (const Step* step : compiled->steps) {
      if (!inlinings.hosts_of(step->caller).empty())
        reversible[{step->callee, Advice::kAnyCaller, !step->inlines}][step->caller].push_back(step);
    }
  }
  std::vector<Move> moves;
  for (const auto& [flip, callers] : reversible) {
    moves.push_back(make_move(flip, callers, true, inlinings, current));
    if (callers.size() == 1) continue;
    // The other callers keep the callee alive, if it is.
    const bool may_change_fate = !current.keeps(flip.callee) || (flip.inlines && callers.size() <= 3);
    for (auto caller = callers.begin(); caller != callers.end(); ++caller) {
      moves.push_back(make_move({flip.callee, caller->first, flip.inlines}, {caller, std::next(caller)},
                                may_change_fate, inlinings, current));
    }
  }
  return moves;
}

std::vector<Outcome> outcomes_of(const std::vector<const Move*>& moves, const LinkedBuild& current,
                                 const LinkedBuild& trial) {
  std::vector<Outcome> outcomes(moves.size());
  std::unordered_map<Name, std::set<size_t>> causes;
  for (size_t i = 0; i < moves.size(); ++i) {
    for (const Name function : moves[i]->reach) causes[function].insert(i);
  }
  const auto reach = [&](size_t move, Name function) {
    if (causes[function].insert(move).second) outcomes[move].further_reach.push_back(function);
  };
  // Clang works from the callees up, so one pass follows a change as far as it is inlined.
  for (size_t i = 0; i < trial.build.size(); ++i) {
    if (trial.build[i] == current.build[i]) continue;
    for (const Step* step : trial.build[i]->steps) {
      if (!step->inlines) continue;
      for (const size_t move : causes[step->callee]) {
        if (step->callee != moves[move]->flip.callee) reach(move, step->caller);
      }
    }
  }
  // A function that is newly needed, or no longer, owes that to its callers.
  for (size_t i = 0; i < trial.build.size(); ++i) {
    for (const auto& [side, other] : {std::pair{&current, &trial}, {&trial, &current}}) {
      const std::vector<const Step*>& steps = side->build[i]->steps;
      for (auto at = steps.rbegin(); at != steps.rend(); ++at) {
        const Step& step = **at;
        if (step.inlines || !side->keeps(step.caller) || !side->keeps(step.callee) ||
            other->keeps(step.callee))
          continue;
        for (const size_t move : causes[step.caller]) reach(move, step.callee);
      }
    }
  }
  for (const auto& [function, moves_there] : causes) {
    const int64_t gain = current.cost_of(function) - trial.cost_of(function);
    for (const size_t move : moves_there) {
      outcomes[move].gain += gain;
      outcomes[move].is_clear &= gain == 0 || moves_there.size() == 1;
    }
  }
  return outcomes;
}

}  // namespace ingot::training
