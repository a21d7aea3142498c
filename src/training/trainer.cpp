#include "training/trainer.h"

#include <deque>
#include <numeric>

#include "support/error.h"
#include "support/staged_files.h"

namespace ingot::training {
namespace {

// The journal has a letter for each action. A digit is a round of search with so many trials.
constexpr char kImitate = 'i';
constexpr char kWiden = 'w';
constexpr char kStop = 0;

constexpr size_t kMostTrials = 8;
constexpr size_t kMostRoundsWithoutImitation = 6;
constexpr size_t kBuildsOfAnImitation = 2;

Part sorted(Part part) {
  std::ranges::sort(part);
  return part;
}

class Trainer {
 public:
  Trainer(const Program& program, Compiler& compiler, const Budget& budget, uint64_t seed)
      : program_(program),
        compiler_(compiler),
        budget_(budget),
        search_(compiler, seed),
        whole_(compiler.by_heuristic().size()) {
    std::iota(whole_.begin(), whole_.end(), 0);
    std::mt19937_64 random(seed);
    for (const size_t module : whole_) unseen_.insert(unseen_.begin() + random() % (module + 1), module);
    const Objects objects = objects_of(compiler.by_heuristic());
    if (program.can_link()) {
      const Binary binary = compiler.link(compiler.by_heuristic());
      whole_rules_ = program.rules_of(binary, objects);
      result_.sizes.before = binary.bytes;
    } else {
      result_.sizes.before = link(objects, whole_rules_).bytes;
    }
    result_.sizes.after = result_.sizes.before;
    part_rules_ = rules_for_a_part(objects, whole_rules_);

    runtime::Hash key;
    key.add(fmt::format("{} {} {}", compiler.fingerprint(), seed, result_.sizes.before.total()));
    journal_file_ = program.cache() / (key.text() + ".journal");
    take_in(next_modules());
  }

  // Each action has the same result in every run, so a run resumes by repeating those in the journal, whose
  // compiles are cached. Without a clock, it would choose the same ones anyway.
  Trained run() {
    if (budget_.has_a_clock() && std::filesystem::exists(journal_file_)) {
      fmt::print(stderr, "Catching up with an earlier run\n");
      for (const char action : File(journal_file_).contents()) perform(action);
    }
    while (const char action = next_action()) {
      if (budget_.has_a_clock()) replace_file(journal_file_, journal_ + action);
      perform(action);
    }
    if (!unseen_.empty() && student_) judge_on_the_rest();
    result_.has_converged = is_exhausted_ && unseen_.empty();
    return result_;
  }

 private:
  char next_action() const {
    const double builds = builds_left(part_);
    const bool has_news = rounds_since_imitation_ > 0;
    if (wants_more_modules()) return has_news ? kImitate : kWiden;
    // The first imitations come soon, for the sake of the curve.
    if (rounds_since_imitation_ >= std::min<size_t>(rounds_ / 2 + 1, kMostRoundsWithoutImitation))
      return kImitate;
    const double trials = std::min<double>(std::min<size_t>(rounds_ + 2, kMostTrials),
                                           builds - Search::kMostBuildsOfARound - kBuildsOfAnImitation);
    if (trials >= 1 && !is_exhausted_) return static_cast<char>('0' + static_cast<int>(trials));
    return has_news ? kImitate : kStop;
  }

  void perform(char action) {
    journal_ += action;
    if (action == kImitate) {
      imitate();
    } else if (action == kWiden) {
      const Part more = sorted(next_modules());
      if (student_) note_held_out(more, compiler_.compile(more, *student_));
      take_in(more);
    } else {
      is_exhausted_ = !search_.run_round(std::clamp<int>(action - '0', 1, kMostTrials));
      ++rounds_;
      rounds_since_imitation_ += !is_exhausted_;
      record(result_.curve.search, "search", search_.current().linked.bytes);
    }
  }

  // The end needs one build of the modules that the search has not got to, and time to write the policy.
  double builds_left(const Part& part) const {
    constexpr double kSecondsToWrite = 3;
    return budget_.builds_left(compiler_, part, unseen_,
                               fit_seconds_ * kBuildsOfAnImitation + kSecondsToWrite);
  }

  // A fifth of the modules is held out at first. Of a large program, each part is four times the last.
  Part next_modules() const {
    constexpr uint64_t kFirstBitcodeBytes = 16 << 20;
    uint64_t room = 0;
    for (const size_t module : part_) room += 3 * compiler_.bitcode_bytes(module);
    room = std::max(room, kFirstBitcodeBytes);
    const size_t most = part_.empty() ? unseen_.size() - unseen_.size() / 5 : unseen_.size();
    Part more;
    for (uint64_t bytes = 0; more.size() < most && bytes < room;
         bytes += compiler_.bitcode_bytes(more.back()))
      more.push_back(unseen_[more.size()]);
    return more;
  }

  bool wants_more_modules() const {
    constexpr size_t kRoundsOnAPart = 8;
    constexpr double kBuildsWorthIt = 12;
    if (unseen_.empty()) return false;
    const bool has_had_its_turn = rounds_ >= rounds_before_part_ + kRoundsOnAPart ||
                                  (rounds_ > rounds_before_part_ && budget_.share_spent(compiler_) > 0.3);
    Part wider = next_modules();
    wider.insert(wider.end(), part_.begin(), part_.end());
    return (is_exhausted_ || has_had_its_turn) && builds_left(wider) >= kBuildsWorthIt;
  }

  void take_in(const Part& more) {
    unseen_.erase(unseen_.begin(), unseen_.begin() + std::ssize(more));
    part_.insert(part_.end(), more.begin(), more.end());
    std::ranges::sort(part_);
    search_.work_on(part_, rules());
    if (student_) search_.try_policy(*student_);
    part_by_heuristic_ = size_by_heuristic(part_, rules());
    student_bytes_ = INT64_MAX;
    rounds_before_part_ = rounds_;
    rounds_since_imitation_ = rounds_ > 0;
    is_exhausted_ = false;
    record(result_.curve.search, "search", search_.current().linked.bytes);
  }

  const LinkRules& rules() const { return unseen_.empty() ? whole_rules_ : part_rules_; }

  Bytes size_by_heuristic(const Part& part, const LinkRules& rules) const {
    Objects objects;
    for (const size_t module : part) objects.push_back(&compiler_.by_heuristic()[module]->object);
    return link(objects, rules).bytes;
  }

  // A student's first mistake leads to calls that its teacher never met, so those are labelled too.
  void imitate() {
    constexpr size_t kStudentsToRemember = 3;
    rounds_since_imitation_ = 0;
    for (size_t i = 0; i < kBuildsOfAnImitation; ++i) {
      const double start = budget_.seconds_spent();
      Examples examples;
      search_.label(search_.current().build, 1, examples);
      for (const Build& build : student_builds_) search_.label(build, 0.1, examples);
      const Forest student = fit(examples, {.trees = 200, .depth = 8, .rate = 0.3, .damping = 1});
      fit_seconds_ = budget_.seconds_spent() - start;
      const Build build = compiler_.compile(part_, student);
      if (build.empty()) break;
      const int64_t bytes = link(objects_of(build), rules()).bytes.total();
      student_builds_.push_back(build);
      if (student_builds_.size() > kStudentsToRemember) student_builds_.pop_front();
      if (unseen_.empty()) judge(student, build);
      if (bytes < student_bytes_) student_ = student, student_bytes_ = bytes;
    }
    if (student_bytes_ != INT64_MAX) record(result_.curve.policy, "policy", {student_bytes_});
  }

  void judge_on_the_rest() {
    const Part rest = sorted(unseen_);
    const Build of_rest = compiler_.compile_without_steps(rest, *student_);
    const Build of_part = compiler_.compile(part_, *student_);
    if (of_rest.empty() || of_part.empty()) return;
    note_held_out(rest, of_rest);
    Build whole(whole_.size());
    for (size_t i = 0; i < rest.size(); ++i) whole[rest[i]] = of_rest[i];
    for (size_t i = 0; i < part_.size(); ++i) whole[part_[i]] = of_part[i];
    judge(*student_, whole);
  }

  void note_held_out(const Part& modules, const Build& build) {
    if (build.empty()) return;
    result_.held_out = {size_by_heuristic(modules, part_rules_), link(objects_of(build), part_rules_).bytes};
    result_.held_out_modules = modules.size();
    result_.held_out_compiles = compiler_.compiles();
  }

  // Only a build of the whole program, really linked if that can be, makes a policy the result.
  void judge(const Forest& policy, const Build& build) {
    const Bytes bytes =
        program_.can_link() ? compiler_.link(build).bytes : link(objects_of(build), whole_rules_).bytes;
    if (bytes.total() >= result_.sizes.after.total()) return;
    result_.policy = policy;
    result_.sizes.after = bytes;
  }

  void record(std::vector<LearningCurve::Point>& points, std::string_view what, const Bytes& bytes) const {
    points.push_back({compiler_.compiles(), relative_change(part_by_heuristic_.total(), bytes.total())});
    const auto seconds = static_cast<int>(budget_.seconds_spent());
    fmt::print(stderr, "{:>3}:{:02} {:>7} compiles  {} {:+.2f}% on {} of {} modules\n", seconds / 60,
               seconds % 60, compiler_.compiles(), what, 100 * points.back().change, part_.size(),
               whole_.size());
  }

  const Program& program_;
  Compiler& compiler_;
  const Budget& budget_;
  Search search_;
  Part whole_, part_, unseen_;
  LinkRules whole_rules_, part_rules_;
  Bytes part_by_heuristic_;

  std::optional<Forest> student_;  // The best on the part.
  int64_t student_bytes_ = 0;
  std::deque<Build> student_builds_;
  double fit_seconds_ = 0;

  std::filesystem::path journal_file_;
  std::string journal_;
  size_t rounds_ = 0, rounds_before_part_ = 0, rounds_since_imitation_ = 0;
  bool is_exhausted_ = false;
  Trained result_;
};

}  // namespace

Trained run_trainer(const Program& program, Compiler& compiler, const Budget& budget, uint64_t seed) {
  return Trainer(program, compiler, budget, seed).run();
}

}  // namespace ingot::training
