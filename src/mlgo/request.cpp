#include "mlgo/request.h"

#include <map>

#include "mlgo/commands.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::mlgo {
namespace {

constexpr std::string_view kSpecFlag = "ml-inliner-output-spec-override";
constexpr std::string_view kPrefixFlag = "ml-inliner-trained-model-feed-prefix";

// Takes development mode's flags out of a command line.
class DevelopmentFlags {
 public:
  Words remove_from(const Words& arguments) {
    Words kept;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto at = [&](size_t ahead) { return i + ahead < arguments.size() ? arguments[i + ahead] : ""; };
      if (at(0) == "-Xclang" && at(1) == "-mllvm" && at(2) == "-Xclang" && take(at(3))) {
        i += 3;
      } else if (at(0) == "-mllvm" && take(at(1))) {
        i += 1;
      } else if (!take_after("-mllvm=", at(0)) && !take_after("-Wl,-mllvm,", at(0))) {
        kept.push_back(at(0));
      }
    }
    return kept;
  }

  bool has(std::string_view name) const { return values_.contains(name); }
  std::string operator[](std::string_view name) const { return has(name) ? values_.at(name) : ""; }

 private:
  bool take_after(std::string_view prefix, const std::string& word) {
    return word.starts_with(prefix) && take(word.substr(prefix.size()));
  }

  bool take(const std::string& flag) {
    const size_t start = flag.starts_with("--") ? 2 : 1;
    const size_t sign = flag.find('=');
    if (!flag.starts_with('-') || sign == std::string::npos) return false;
    const std::string name = flag.substr(start, sign - start);
    const std::string value = flag.substr(sign + 1);
    require(name != "regalloc-enable-priority-advisor" || value != "development",
            "the priority advisor cannot be trained: clang does not send its heuristic's decision");
    for (const std::string_view known : {kInliner.mode, kInliner.log, kInliner.model, kEviction.mode,
                                         kEviction.log, kEviction.model, kSpecFlag, kPrefixFlag}) {
      if (name != known || ((known == kInliner.mode || known == kEviction.mode) && value != "development"))
        continue;
      values_[known] = value;
      return true;
    }
    return false;
  }

  std::map<std::string_view, std::string> values_;
};

}  // namespace

Words Heuristic::channel_flags(const std::string& base) const {
  return {fmt::format("-{}=release", mode), fmt::format("-{}={}", channel, base)};
}

Request read_request(const Words& words) {
  Request request;
  auto word = words.begin();
  if (word != words.end() && word->starts_with("--policy=")) {
    request.policy.folder = word++->substr(std::strlen("--policy="));
    require(!request.policy.folder.empty(), "--policy needs a folder");
  } else if (words.size() >= 2 && *word == "--policy") {
    request.policy.folder = word[1];
    word += 2;
  }
  // In the place of clang itself, we are given its arguments at once.
  const bool names_clang = word != words.end() && !word->starts_with('-') && find_program(*word);
  require(
      names_clang || !environment("INGOT_CLANG").empty() || (word != words.end() && word->starts_with('-')),
      "there is no program {}", word != words.end() ? *word : "to launch");
  request.clang = names_clang ? *word++ : default_clang();

  DevelopmentFlags flags;
  request.arguments = flags.remove_from({word, words.end()});
  for (const Heuristic* heuristic : {&kInliner, &kEviction}) {
    if (!flags.has(heuristic->mode)) {
      for (const std::string_view flag : {heuristic->log, heuristic->model})
        require(!flags.has(flag), "-{} needs -mllvm -{}=development", flag, heuristic->mode);
      continue;
    }
    require(!request.in_training && request.policy.folder.empty(),
            "the launcher serves one policy at a time; a second, for inlining, can come from `ingot mlgo "
            "plugin`");
    request.in_training = heuristic;
    request.log = flags[heuristic->log];
    request.policy.folder = flags[heuristic->model];
  }
  request.policy.output_spec = flags[kSpecFlag];
  if (flags.has(kPrefixFlag)) request.policy.feed_prefix = flags[kPrefixFlag];
  return request;
}

}  // namespace ingot::mlgo
