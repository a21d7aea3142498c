#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "training/program.h"

namespace ingot::training {

using mlgo::Advice;
using mlgo::Step;

// Under a policy, LLVM stops inlining once a module has doubled. It does not count a C++ inline function as
// gone when its last call is, so modules that end up smaller reach that limit too.
enum class GrowthLimit { AsInLlvm, Lifted };

struct Compiled {
  std::string key;
  std::vector<const Step*> steps;  // The Compiler holds them.
  ObjectFile object;
  double growth = 0;  // At its peak; 1 is LLVM's limit.
};

// Some modules under one advice. Empty if clang failed on one of them.
using Build = std::vector<std::shared_ptr<const Compiled>>;
// Numbers of modules, in the order of the link.
using Part = std::vector<size_t>;

Objects objects_of(const Build& build);

// Compiles modules under advice. Advice that agrees with each step of an earlier call's compile
// has that result. Results stay on disk, so that a run which asks the same again catches up quickly.
class Compiler {
 public:
  // Compiles with LLVM's heuristic and with `first`. A module that fails is reported and left out.
  Compiler(const Program& program, const std::vector<Module>& modules, const Advice& first);

  const Build& by_heuristic() const { return by_heuristic_; }
  std::vector<Build> compile(const Part& part, std::span<const Advice> advice, GrowthLimit limit);
  // As a build with the policy would.
  Build compile(const Part& part, const mlgo::Forest& policy);
  // Likewise, but for the sizes alone. A large program's steps would not fit in memory.
  Build compile_without_steps(const Part& part, const mlgo::Forest& policy);
  // With the user's command.
  Binary link(const Build& build) const;

  // Those that an earlier run made count too.
  size_t compiles() const { return compiles_; }
  // What one compile of each module takes, with all the jobs.
  double seconds_for(const Part& part) const;
  uint64_t bitcode_bytes(size_t module) const { return units_[module]->bitcode_bytes; }
  // Of all the modules' contents.
  std::string fingerprint() const;

 private:
  struct Entry;
  struct StepBytes {
    size_t operator()(const Step& step) const;
    bool operator()(const Step& one, const Step& other) const;
  };
  struct Earlier {
    std::string key;
    std::vector<const Step*> steps;
    std::weak_ptr<const Compiled> result;
    std::optional<GrowthLimit> only_under;
  };
  struct Unit {
    Module module;
    uint64_t number = 0, bitcode_bytes = 0;
    std::string key, first_compile;
    double seconds = 0;
    std::mutex mutex;
    std::unordered_set<Step, StepBytes, StepBytes> steps;
    std::vector<Earlier> history;
  };
  enum class Steps { Keep, Drop };
  struct AdviceFile {
    std::filesystem::path path;  // Empty for the heuristic.
    std::string key;
    GrowthLimit limit;
  };

  AdviceFile write(const Advice& advice, GrowthLimit limit, size_t slot) const;
  static void remember(Unit& unit, const std::shared_ptr<const Compiled>& compiled, GrowthLimit limit);
  std::shared_ptr<const Compiled> recall(Unit& unit, const Advice& advice, GrowthLimit limit);
  std::shared_ptr<const Compiled> run(Unit& unit, const AdviceFile& advice, Steps steps);
  // Null if clang fails.
  std::shared_ptr<const Compiled> try_to_run(Unit& unit, const AdviceFile& advice, Steps steps);
  std::shared_ptr<const Compiled> load(Unit& unit, const std::string& key, Steps steps = Steps::Keep);
  static std::shared_ptr<const Compiled> unpack(Unit& unit, const std::string& key, const Entry& entry,
                                                Steps steps);

  const Program& program_;
  std::filesystem::path probe_;
  std::vector<std::unique_ptr<Unit>> units_;
  Build by_heuristic_;
  size_t compiles_ = 0;
};

}  // namespace ingot::training
