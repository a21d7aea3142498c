#pragma once

#include <random>
#include <set>

#include "training/boosting.h"
#include "training/moves.h"

namespace ingot::training {

// Looks for the decisions that make a part of the program smallest, by the names of the functions. What it
// finds is no policy, but the teacher of one.
class Search {
 public:
  Search(Compiler& compiler, uint64_t seed) : compiler_(compiler), random_(seed) {}

  // Goes on with other modules, and keeps what it has learnt.
  void work_on(const Part& part, const LinkRules& rules);
  // Prices as many moves as fit into so many trial builds, and makes those that gain. False if no move is
  // left.
  bool run_round(size_t trials);
  // Besides the trials.
  static constexpr size_t kMostBuildsOfARound = 4;

  // Takes over a policy's decisions for the calls that the search has not settled, if that gains.
  void try_policy(const Forest& policy);

  const LinkedBuild& current() const { return current_; }
  // Adds the teacher's answers to the questions of a build, each weighted by the bytes at stake.
  void label(const Build& build, double weight, Examples& examples) const;

 private:
  using Moves = std::vector<const Move*>;
  // What the latest clear trial of a move showed.
  struct Price {
    std::vector<const Step*> steps;
    int64_t gain = 0;
    size_t call_count = 0, context = 0;
    double tries = 0;
    bool is_waiting = false;  // It gains, but has not been made.
    std::set<Name> further_reach;
  };

  // Nothing if clang fails.
  std::optional<LinkedBuild> build(const Advice& advice);
  bool adopt_if_smaller(const Advice& advice);
  Advice advice_with(const Moves& moves) const;
  void adjust_tolls();
  double promise_of(const Move& move) const;
  std::vector<Moves> plan_trials(const std::vector<Move>& moves, size_t count);
  Moves find_gainful_moves(const std::vector<Moves>& trials);
  void make_moves(Moves moves);
  void fit_guess();
  double stake_of(const Step& step, bool inlines) const;

  Compiler& compiler_;
  std::mt19937_64 random_;
  Part part_;
  LinkRules rules_;
  std::vector<double> tolls_;  // For the modules of the part.
  Advice teacher_{heuristic_rule()};
  LinkedBuild current_;  // By the teacher.
  std::map<Flip, Price> prices_;
  Forest guess_ = heuristic_rule();  // What the prices suggest of calls that have none.
  size_t rounds_ = 0;
};

}  // namespace ingot::training
