#include "training/search.h"

#include <cmath>

#include "support/error.h"
#include "support/sort_stably.h"

namespace ingot::training {
namespace {

// The moves of a trial, which reach no function twice.
struct DisjointMoves {
  std::vector<const Move*> moves;
  std::unordered_set<Name> reach;

  bool add(const Move& move) {
    if (std::ranges::any_of(move.reach, [&](Name function) { return reach.contains(function); }))
      return false;
    reach.insert(move.reach.begin(), move.reach.end());
    moves.push_back(&move);
    return true;
  }
};

}  // namespace

void Search::work_on(const Part& part, const LinkRules& rules) {
  std::vector<double> tolls(part.size());
  for (size_t i = 0; i < part_.size(); ++i)
    tolls[std::ranges::lower_bound(part, part_[i]) - part.begin()] = tolls_[i];
  tolls_ = tolls;
  part_ = part;
  rules_ = rules;
  for (auto& [flip, price] : prices_) price.context = 0, price.tries = 0;
  auto built = build(teacher_);
  if (!built) built = build(teacher_ = {heuristic_rule()});
  require(built.has_value(), "clang fails on what it compiled before");
  current_ = std::move(*built);
}

bool Search::run_round(size_t trial_count) {
  adjust_tolls();
  std::vector<Move> moves = moves_in(current_);
  for (Move& move : moves) {
    if (const auto price = prices_.find(move.flip); price != prices_.end())
      std::ranges::copy(price->second.further_reach, std::back_inserter(move.reach));
  }
  const std::vector<Moves> trials = plan_trials(moves, trial_count);
  if (trials.empty()) return false;
  make_moves(find_gainful_moves(trials));
  fit_guess();
  // At first it knows better than the heuristic. Soon the search knows better still.
  constexpr size_t kRoundsThatTryTheGuess = 2;
  if (++rounds_ <= kRoundsThatTryTheGuess) try_policy(guess_);
  return true;
}

std::optional<LinkedBuild> Search::build(const Advice& advice) {
  Build build = compiler_.compile(part_, {&advice, 1}, GrowthLimit::Lifted)[0];
  if (build.empty()) return {};
  return LinkedBuild(std::move(build), rules_, tolls_);
}

bool Search::adopt_if_smaller(const Advice& advice) {
  auto built = build(advice);
  if (!built || built->cost >= current_.cost) return false;
  teacher_ = advice;
  current_ = std::move(*built);
  return true;
}

Advice Search::advice_with(const Moves& moves) const {
  Advice advice = teacher_;
  for (const Move* move : moves) move->flip.apply_to(advice);
  return advice;
}

// At LLVM's limit, one move would change every function after it, and no price would be right. So the search
// runs without the limit, and pays for growth until it is below it.
void Search::adjust_tolls() {
  for (size_t i = 0; i < tolls_.size(); ++i) {
    double& toll = tolls_[i];
    const double growth = current_.build[i]->growth;
    if (growth > 0.95) toll = std::min(1.5 * toll + 0.4, 10.0);
    if (growth < 0.8 && toll > 0.15) toll *= 0.7;
  }
  current_ = LinkedBuild(current_.build, rules_, tolls_);
}

// Roughly the chance that a move gains.
double Search::promise_of(const Move& move) const {
  const auto known = prices_.find(move.flip);
  if (known != prices_.end() && known->second.context == move.context) return 0;
  if (known != prices_.end() && known->second.is_waiting) return 2;
  double chance = 0;
  for (const Step* step : move.steps)
    chance += confidence(guess_, step->features) / static_cast<double>(move.steps.size());
  if (!move.flip.inlines) chance = 1 - chance;
  chance += static_cast<double>(move.toll) / static_cast<double>(std::abs(move.toll) + 100);
  // Most gains come from a callee that is no longer needed.
  if (move.flip.caller != Advice::kAnyCaller) chance *= 0.3;
  return known == prices_.end() ? chance : chance * std::pow(0.25, known->second.tries);
}

std::vector<Search::Moves> Search::plan_trials(const std::vector<Move>& moves, size_t count) {
  constexpr double kHopeless = 0.01;
  std::vector<std::pair<double, const Move*>> queue;
  for (const Move& move : moves) {
    const double promise = promise_of(move);
    const double luck = 1 + static_cast<double>(random_() % 1024) / 1024;
    if (promise > kHopeless) queue.emplace_back(promise * luck / std::sqrt(move.reach.size()), &move);
  }
  sort_stably(queue, [](const auto& entry) { return -entry.first; });

  std::vector<DisjointMoves> packed(count);
  for (const auto& [priority, move] : queue) {
    for (DisjointMoves& trial : packed) {
      if (trial.add(*move)) break;
    }
  }
  std::vector<Moves> trials;
  for (DisjointMoves& trial : packed) {
    if (!trial.moves.empty()) trials.push_back(std::move(trial.moves));
  }
  return trials;
}

Search::Moves Search::find_gainful_moves(const std::vector<Moves>& trials) {
  std::vector<Advice> advice;
  for (const Moves& trial : trials) advice.push_back(advice_with(trial));
  const std::vector<Build> builds = compiler_.compile(part_, advice, GrowthLimit::Lifted);
  Moves gainful;
  for (size_t i = 0; i < trials.size(); ++i) {
    const std::vector<Outcome> outcomes = builds[i].empty()
                                              ? std::vector<Outcome>(trials[i].size(), {.is_clear = false})
                                              : outcomes_of(trials[i], current_, {builds[i], rules_, tolls_});
    for (size_t j = 0; j < outcomes.size(); ++j) {
      const Move& move = *trials[i][j];
      const Outcome& outcome = outcomes[j];
      Price& price = prices_[move.flip];
      price.further_reach.insert(outcome.further_reach.begin(), outcome.further_reach.end());
      price.tries += outcome.is_clear ? 1 : 0.5;
      price.is_waiting = outcome.is_clear && outcome.gain > 0;
      if (price.is_waiting) gainful.push_back(&move);
      if (!outcome.is_clear) continue;
      price.steps = move.steps;
      price.gain = outcome.gain;
      price.call_count = move.call_count;
      price.context = move.context;
    }
  }
  return gainful;
}

// Gains in one caller mostly add up, but not where one move changes what another inlines. The moves that are
// passed over come first in the next round.
void Search::make_moves(Moves moves) {
  if (moves.empty()) return;
  sort_stably(moves, [&](const Move* move) { return -prices_.at(move->flip).gain; });
  Moves bold;
  DisjointMoves cautious;
  std::unordered_set<Name> callees;
  std::unordered_set<Name> changed;
  for (const Move* move : moves) {
    const auto is_callee = [&](Name function) { return callees.contains(function); };
    if (changed.contains(move->flip.callee) || std::ranges::any_of(move->reach, is_callee)) continue;
    callees.insert(move->flip.callee);
    changed.insert(move->reach.begin(), move->reach.end());
    prices_.at(move->flip).is_waiting = false;
    bold.push_back(move);
    cautious.add(*move);
  }
  if (!adopt_if_smaller(advice_with(bold)) && cautious.moves.size() < bold.size())
    adopt_if_smaller(advice_with(cautious.moves));
}

void Search::fit_guess() {
  constexpr int64_t kLargestWeight = 300;
  Examples examples;
  for (const auto& [flip, price] : prices_) {
    const auto gain = static_cast<double>(std::clamp(price.gain, -kLargestWeight, kLargestWeight));
    for (const Step* step : price.steps)
      examples[step->features] += (flip.inlines ? gain : -gain) / static_cast<double>(price.steps.size());
  }
  guess_ = fit(examples, {.trees = 40, .depth = 4, .rate = 0.25, .damping = 100});
}

// The decisions are taken over by names. A forest reacts to the callee's users and the caller's size, so
// under it a move would have effects far away.
void Search::try_policy(const Forest& policy) {
  const auto built = build({policy, teacher_.choices});
  if (!built || built->cost >= current_.cost) return;
  struct Votes {
    int for_inlining = 0;
    bool is_news = false;
  };
  std::map<std::pair<Name, Name>, Votes> votes;
  for (const auto& compiled : built->build) {
    for (const Step* step : compiled->steps) {
      for (const Name caller : {Advice::kAnyCaller, step->caller}) {
        Votes& tally = votes[{step->callee, caller}];
        tally.for_inlining += step->inlines ? 1 : -1;
        tally.is_news |= teacher_.inlines(*step) != (step->inlines != 0);
      }
    }
  }
  Advice advice = teacher_;
  for (const auto& [call, tally] : votes) {
    const Votes& all = votes.at({call.first, Advice::kAnyCaller});
    const bool is_exception = (tally.for_inlining > 0) != (all.for_inlining > 0);
    if (all.is_news && (call.second == Advice::kAnyCaller || is_exception))
      advice.choices.emplace(call, tally.for_inlining > 0);
  }
  adopt_if_smaller(advice);
}

// The bytes that one wrong answer would cost. Without a price, a call that stays brings its callee back, with
// an unwind record, and a call that goes brings a copy.
double Search::stake_of(const Step& step, bool inlines) const {
  const auto price = prices_.find({step.callee, step.caller, !inlines});
  if (price != prices_.end() && price->second.gain < 0)
    return static_cast<double>(-price->second.gain) / static_cast<double>(price->second.call_count);
  if (inlines) return current_.keeps(step.callee) ? 5 : 45;
  return std::clamp(0.7 * step.features[mlgo::kCostEstimate], 5.0, 500.0);
}

void Search::label(const Build& build, double weight, Examples& examples) const {
  constexpr double kWeightOfDroppedCode = 0.02;
  Inlinings inlinings(current_);
  for (const auto& compiled : build) {
    for (const Step* step : compiled->steps) {
      const bool inlines = teacher_.inlines(*step);
      const double stake =
          stake_of(*step, inlines) * (inlinings.hosts_of(step->caller).empty() ? kWeightOfDroppedCode : 1);
      examples[step->features] += (inlines ? weight : -weight) * stake;
    }
  }
}

}  // namespace ingot::training
