#include <unistd.h>

#include <iostream>
#include <random>

#include "mlgo/advisors.h"
#include "mlgo/clang.h"
#include "mlgo/commands.h"
#include "mlgo/eviction.h"
#include "mlgo/workspace.h"
#include "plugin_sources_generated.h"
#include "support/error.h"

namespace ingot::mlgo {
namespace {

constexpr std::string_view kLaunchUsage = R"(Runs a stock clang with an MLGO policy, or in development mode.
Usage: ingot mlgo launch [--policy=DIR] [CLANG] ARGS...

Without CLANG it runs $INGOT_CLANG, or an installed clang that is new enough.
Among ARGS it takes these, each after -mllvm:
  -enable-ml-inliner=development         -training-log=FILE           -ml-inliner-model-under-training=DIR
  -regalloc-enable-advisor=development   -regalloc-training-log=FILE  -regalloc-model=DIR
)";

// So that a compile which reads standard input can be repeated.
void keep_standard_input() {
  std::ostringstream text;
  text << std::cin.rdbuf();
  dup2(anonymous_file(text.str()).descriptor(), STDIN_FILENO);
}

class Launch {
 public:
  Launch(const Request& request, const Heuristic& heuristic)
      : request_(request), heuristic_(heuristic), clang_(request.clang) {
    clang_.require_one_thread(request.arguments);
    if (request.log.empty() || &heuristic != &kEviction) return;
    require(clang_.version() >= 22,
            "{} is too old to log eviction: it is version {}, and only 22 or later can give the reward",
            clang_.name(), clang_.version());
    reward_plugin_ = clang_.build(kRewardSource, ".so");
  }

  int with_policy(Policy& policy) {
    // Training must explore, and a build must repeat.
    std::random_device entropy;
    const uint64_t seed = request_.in_training ? uint64_t{entropy()} << 32 | entropy() : 0;
    LoggingAdvisor advisor({&policy, seed, request_.log.empty() ? nullptr : &log_});
    return finish(workspace_.advise(scored_command(asking(clang_.sends_default_safely())), advisor));
  }

  // The object and the rewards are those of a plain compile. The log comes from others, in which we echo the
  // heuristic.
  int with_heuristic() {
    const auto is_input = [](const std::string& before, const std::string& word) {
      return word == "-" && before != "-o";
    };
    reads_input_ = std::ranges::adjacent_find(request_.arguments, is_input) != request_.arguments.end();
    if (reads_input_) keep_standard_input();
    DefaultRecorder recorder;
    if (&heuristic_ == &kInliner && !clang_.sends_default_safely()) {
      if (const int status = observe(asking(true), recorder)) return status;
    }
    LoggingAdvisor advisor({.log = &log_, .defaults = &recorder.decisions()});
    if (const int status = observe(asking(clang_.sends_default_safely()), advisor)) return status;
    rewind_input();
    return finish(workspace_.run(scored_command({})));
  }

 private:
  Words asking(bool with_default) const {
    Words flags = heuristic_.channel_flags(workspace_.channel());
    if (with_default && &heuristic_ == &kInliner) flags.push_back(kSendDefault);
    return flags;
  }

  void rewind_input() const {
    if (reads_input_) lseek(STDIN_FILENO, 0, SEEK_SET);
  }

  int observe(Words flags, Advisor& advisor) const {
    // The heuristic does not stop when a module has doubled.
    flags.emplace_back("-ml-advisor-size-increase-threshold=1e6");
    rewind_input();
    return workspace_.advise(clang_.command(request_.arguments, flags), advisor, true);
  }

  std::filesystem::path reward_file() const { return workspace_.folder() / "rewards"; }

  Words scored_command(Words flags) const {
    if (!reward_plugin_.empty()) flags.push_back("-ingot-reward-file=" + reward_file().string());
    return clang_.command(request_.arguments, flags, reward_plugin_);
  }

  int finish(int status) const {
    if (status != 0 || request_.log.empty()) return status;
    const bool has_rewards = !reward_plugin_.empty();
    require(!has_rewards || log_.module_count() <= 1,
            "a log with rewards takes one module, but clang compiled {}", log_.module_count());
    const Rewards rewards = read_rewards(reward_file());
    log_.write(request_.log, has_rewards ? &rewards : nullptr);
    return 0;
  }

  const Request& request_;
  const Heuristic& heuristic_;
  Clang clang_;
  std::string reward_plugin_;
  Workspace workspace_;
  TrainingLog log_;
  bool reads_input_ = false;
};

[[noreturn]] void become_clang(const Request& request) {
  const auto asks_for_default = [](const std::string& word) { return word.ends_with(kSendDefault); };
  require(std::ranges::none_of(request.arguments, asks_for_default) ||
              Clang(request.clang).sends_default_safely(),
          "{} is too old for {}: it would write the default decision over callee_basic_block_count",
          request.clang, kSendDefault);
  Words command = request.arguments;
  command.insert(command.begin(), request.clang);
  become(command);
}

}  // namespace

int launch(const Words& words) {
  if (words.empty() || words == Words{"--help"} || words == Words{"-h"}) {
    fmt::print(words.empty() ? stderr : stdout, "{}", kLaunchUsage);
    return words.empty() ? 2 : 0;
  }
  const Request request = read_request(words);
  const std::filesystem::path log_folder =
      std::filesystem::absolute(request.log.empty() ? "." : request.log).parent_path();
  require(std::filesystem::is_directory(log_folder), "cannot write the log {}: there is no folder {}",
          request.log.string(), log_folder.string());
  require(!std::filesystem::is_directory(request.log), "cannot write the log {}: it is a folder",
          request.log.string());
  if (request.policy.folder.empty()) {
    if (request.log.empty()) become_clang(request);
    return Launch(request, *request.in_training).with_heuristic();
  }
  Policy policy(request.policy);
  if (policy.is_heuristic() && !request.in_training) become_clang(request);
  const Heuristic& heuristic = request.in_training ? *request.in_training : policy.heuristic();
  require(&heuristic == &policy.heuristic(), "the policy gives {}, but -{} needs {}",
          policy.heuristic().decision, heuristic.model, heuristic.decision);
  return Launch(request, heuristic).with_policy(policy);
}

}  // namespace ingot::mlgo
