#include "compat/flags.h"

namespace ingot::compat {
namespace {

// In the reverse order, in which CLI11 takes them.
Words prepared(const Words& arguments) {
  Words words;
  for (const std::string& word : arguments) {
    const bool is_empty = word.starts_with("--") && word.find('=') == word.size() - 1;
    words.push_back(is_empty ? word.substr(0, word.size() - 1) : word);
    if (is_empty) words.emplace_back();
  }
  std::ranges::reverse(words);
  return words;
}

}  // namespace

Flags::Flags(const std::string& description, const std::string& tool) : CLI::App(description, tool) {
  option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void Flags::ignore(const Words& names) {
  for (const std::string& name : names) add_option("--" + name)->expected(0, 1)->group("");
}

void Flags::add_aot_flags(AotFlags& aot) {
  add_option("--tag_set", aot.tag_set, "The graph's tags, separated by commas");
  add_option("--checkpoint_path", aot.checkpoint, "Default: the model's own variables");
  add_option("--variables_to_feed", aot.variables, "Their nodes' names, separated by commas, or `all`");
  add_option("--target_triple", aot.target.triple, "Default: this machine's");
  add_option("--target_cpu", aot.target.processor, "Default: every level, with the same bits on each");
  ignore({"multithreading"});
}

std::optional<int> Flags::read(const Words& arguments, int wrong_usage) {
  try {
    parse(prepared(arguments));
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return exit(error) == 0 ? 0 : wrong_usage;
  }
}

AotFlags parse_aot_flags(const std::string& text) {
  AotFlags aot;
  Flags flags("", "");
  flags.add_aot_flags(aot);
  try {
    flags.parse(text);
  } catch (const CLI::ParseError& error) {
    fail("--additional-flags: {}", error.what());
  }
  return aot;
}

}  // namespace ingot::compat
