#include <CLI/CLI.hpp>
#include <thread>

#include "cli/commands.h"
#include "mlgo/commands.h"

namespace ingot::cli {

int mlgo_command(std::vector<std::string> words) {
  // The launcher's words are clang's.
  if (!words.empty() && words[0] == "launch") return mlgo::launch(part(words, 1));

  CLI::App app("Trains and deploys LLVM's MLGO policies with a stock clang.", "ingot mlgo");
  app.require_subcommand(0, 1);
  app.add_flag_callback(
      "--launcher", [] { throw CLI::CallForVersion(mlgo::launcher_path().string(), 0); },
      "Print the path of `launch` as one executable");
  app.add_subcommand("launch", "Run clang with a policy, or in development mode");
  mlgo::Evaluation wanted{.clang = mlgo::default_clang(),
                          .jobs = std::max(1U, std::thread::hardware_concurrency())};
  std::string output;

  CLI::App* plugin = app.add_subcommand("plugin", "Turn an inlining policy into a library for -fpass-plugin");
  plugin->add_option("POLICY", wanted.policy, "The policy's folder")->required();
  plugin->add_option("-o,--output", output, "The library")->required();

  CLI::App* evaluate = app.add_subcommand("evaluate", "Compare a corpus's size with and without a policy");
  evaluate->add_option("CORPUS", wanted.corpus, "A folder with a corpus_description.json")->required();
  evaluate->add_option("--policy", wanted.policy, "The policy's folder")->required();
  evaluate->add_option("-j,--jobs", wanted.jobs, "Compilers at a time")
      ->capture_default_str()
      ->check(CLI::Range(1, 4096));
  evaluate->add_flag("--json", wanted.json, "Print JSON");
  for (CLI::App* command : {plugin, evaluate})
    command->add_option("--clang", wanted.clang, "Default: $INGOT_CLANG, or clang");

  try {
    std::ranges::reverse(words);
    app.parse(words);
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return plugin->parsed() ? mlgo::write_plugin(wanted.policy, wanted.clang, output) : mlgo::evaluate(wanted);
}

}  // namespace ingot::cli
