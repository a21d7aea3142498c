#pragma once

#include "support/process.h"

namespace ingot::mlgo {

// One of the heuristics that a policy can replace, by LLVM's names for its flags.
struct Heuristic {
  std::string_view decision, mode, channel, log, model;

  // What makes a stock clang ask us.
  Words channel_flags(const std::string& base) const;
};

inline constexpr Heuristic kInliner{"inlining_decision", "enable-ml-inliner",
                                    "inliner-interactive-channel-base", "training-log",
                                    "ml-inliner-model-under-training"};
inline constexpr Heuristic kEviction{"index_to_evict", "regalloc-enable-advisor",
                                     "regalloc-evict-interactive-channel-base", "regalloc-training-log",
                                     "regalloc-model"};

inline const std::string kDefaultDecision = "inlining_default";
inline const std::string kSendDefault = "-inliner-interactive-include-default";

struct PolicyFiles {
  std::filesystem::path folder;
  std::filesystem::path output_spec;  // By default, the one in the folder.
  std::string feed_prefix = "action_";
};

// What the launcher's command line asks for.
struct Request {
  std::string clang;
  Words arguments;                         // Without development mode's flags.
  const Heuristic* in_training = nullptr;  // The one that is in development mode.
  PolicyFiles policy;
  std::filesystem::path log;
};

Request read_request(const Words& words);

}  // namespace ingot::mlgo
