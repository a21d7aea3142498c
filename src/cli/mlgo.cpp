#include <sched.h>

#include <CLI/CLI.hpp>
#include <thread>

#include "cli/commands.h"
#include "mlgo/commands.h"
#include "training/commands.h"

namespace ingot::cli {
namespace {

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : std::max(1U, std::thread::hardware_concurrency());
}

void add_program_options(CLI::App& command, training::ProgramOptions& program) {
  command
      .add_option("BUILD", program.folder,
                  "A folder with a compile_commands.json or a corpus_description.json")
      ->required();
  command.add_option("--link", program.link,
                     "A command that links {objects} into {output}, for the true size");
  command.add_option("--exclude", program.excluded, "Leave out the modules that match, as in '*_test.cc'")
      ->allow_extra_args(false);
  command.add_option("-j,--jobs", program.jobs, "Compilers at a time")
      ->capture_default_str()
      ->check(CLI::Range(1, 4096));
  command.add_option("--launcher", program.launcher,
                     "A command to put before each compile, such as a batch system's");
  command.add_option("--work", program.work, "Where to keep the compiles; by default in the cache");
}

}  // namespace

int mlgo_command(std::vector<std::string> words) {
  // The launcher's words are clang's.
  if (!words.empty() && words[0] == "launch") return mlgo::launch(part(words, 1));

  CLI::App app("Trains and deploys LLVM's MLGO policies with a stock clang.", "ingot mlgo");
  app.require_subcommand(0, 1);
  app.add_flag_callback(
      "--launcher", [] { throw CLI::CallForVersion(mlgo::launcher_path().string(), 0); },
      "Print the path of `launch` as one executable");
  app.add_subcommand("launch", "Run clang with a policy, or in development mode");
  training::ProgramOptions program{.jobs = usable_cores()};
  training::TrainingOptions training;
  std::filesystem::path policy;
  std::filesystem::path output;
  bool as_json = false;

  CLI::App* train = app.add_subcommand("train", "Train an inlining policy that makes a program smaller");
  train->add_option("-o,--output", training.output, "The policy's folder")->required();
  train->add_option("--minutes", training.minutes, "How long to take; 30 unless --compiles is given")
      ->check(CLI::Range(1e-3, 1e6));
  train
      ->add_option("--compiles", training.compiles,
                   "How many compiles to spend; alone, it gives a result that repeats")
      ->check(CLI::Range(int64_t{1}, int64_t{1} << 40));
  train->add_option("--seed", training.seed,
                    "Chooses the modules that are held out, and the order of the search");

  CLI::App* plugin = app.add_subcommand("plugin", "Turn an inlining policy into a library for -fpass-plugin");
  plugin->add_option("POLICY", policy, "The policy's folder")->required();
  plugin->add_option("-o,--output", output, "The library")->required();

  CLI::App* evaluate = app.add_subcommand("evaluate", "Compare a program's size with and without a policy");
  evaluate->add_option("--policy", policy, "The policy's folder")->required();
  evaluate->add_flag("--json", as_json, "Print JSON");
  for (CLI::App* command : {train, evaluate}) add_program_options(*command, program);
  for (CLI::App* command : {train, plugin, evaluate})
    command->add_option("--clang", program.clang,
                        "Default: $INGOT_CLANG, the build's, or an installed one that is new enough");

  try {
    std::ranges::reverse(words);
    app.parse(words);
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (train->parsed()) return training::train(program, training);
  if (evaluate->parsed()) return training::evaluate(program, policy, as_json);
  return mlgo::write_plugin(policy, program.clang.empty() ? mlgo::default_clang() : program.clang, output);
}

}  // namespace ingot::cli
