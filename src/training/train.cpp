#include <future>
#include <set>

#include "mlgo/commands.h"
#include "mlgo/policy.h"
#include "support/error.h"
#include "support/shell.h"
#include "support/staged_files.h"
#include "training/policy_files.h"
#include "training/trainer.h"

namespace ingot::training {
namespace {

namespace fs = std::filesystem;

const std::string kSummaryFile = "training.json";
const std::string kPluginFile = "plugin.so";

// Before the work, and so that a policy from elsewhere is never lost.
void check_output(const fs::path& folder) {
  require(!fs::exists(folder) ||
              (fs::is_directory(folder) && (fs::is_empty(folder) || fs::exists(folder / kSummaryFile))),
          "{} exists, and is not a policy that this command wrote; give -o a new folder", folder.string());
  const StagedFiles can_be_written(folder);
}

void check_levels(const std::vector<Module>& modules) {
  std::set<std::string> levels;
  for (const Module& module : modules) {
    if (!module.failure.empty()) continue;
    std::string level = "-O0";
    for (const std::string& word : module.arguments) level = word.starts_with("-O") ? word : level;
    levels.insert(level);
  }
  require(levels != std::set<std::string>{"-O0"},
          "the build is not optimised, so clang inlines nothing; configure it with -Oz");
  if (levels.contains("-O2") || levels.contains("-O3"))
    fmt::print(stderr, "ingot: warning: the build optimises for speed, but the policy will mind only size\n");
}

std::string summary_of(const Trained& trained, const Program& program, const Compiler& compiler) {
  nlohmann::ordered_json summary{
      {"clang", program.clang().version()}, {"modules", compiler.by_heuristic().size()},
      {"compiles", compiler.compiles()},    {"is_heuristic", !trained.policy},
      {"is_linked", program.can_link()},    {"total", trained.sizes.to_json()}};
  if (trained.held_out) {
    summary["held_out"] = trained.held_out->to_json();
    summary["held_out"].update(
        {{"modules", trained.held_out_modules}, {"compiles", trained.held_out_compiles}});
  }
  for (const auto& [name, points] :
       {std::pair{"search", &trained.curve.search}, {"policy", &trained.curve.policy}}) {
    auto& list = summary["curve"][name] = nlohmann::ordered_json::array();
    for (const auto& [compiles, change] : *points)
      list.push_back({{"compiles", compiles}, {"change", change}});
  }
  return summary.dump(1) + "\n";
}

void write_policy(const Trained& trained, const Program& program, const Compiler& compiler,
                  const fs::path& folder) {
  auto files = policy_files(trained.policy.value_or(heuristic_rule()));
  files[kSummaryFile] = summary_of(trained, program, compiler);
  files["learning_curve.svg"] = trained.curve.as_svg();
  if (!trained.policy) {
    files[mlgo::kHeuristicMark] =
        "Training did not beat LLVM's heuristic, so Ingot's launcher and plugin leave inlining to it.\n"
        "The model imitates it at -Oz, for other tools.\n";
  }
  // The plugin takes a while, and a kill meanwhile should leave nothing in the user's folder.
  const fs::path draft = program.scratch() / "policy";
  fs::create_directory(draft);
  for (const auto& [name, contents] : files) File(draft / name, O_WRONLY | O_CREAT).write(contents);
  mlgo::write_plugin(draft, program.clang().name(), draft / kPluginFile);
  const StagedFiles staged(folder);
  for (const fs::path& file : fs::directory_iterator(draft)) staged.copy(file, file.filename());
  staged.commit([&] { return std::vector{folder / mlgo::kHeuristicMark}; });
}

void print_report(const Trained& trained, const Program& program, const fs::path& folder) {
  fmt::print("\n{}\n", trained.curve.as_text());
  trained.sizes.print(title_of_sizes(program.can_link()));
  fmt::print("\n");
  if (trained.held_out) {
    fmt::print("On {} modules that it had not seen, the policy gave {:+.2f}% after {} compiles.\n",
               trained.held_out_modules, 100 * trained.held_out->change(), trained.held_out_compiles);
  }
  if (trained.has_converged) {
    fmt::print("The search has nothing left to try.\n");
  } else if (trained.curve.policy.empty()) {
    fmt::print(
        "The budget ran out before the search began. Run again with more; what was compiled is kept.\n");
  }
  if (!trained.policy) {
    fmt::print("No policy beat the heuristic, so {} is the heuristic. The build needs no change.\n",
               folder.string());
    return;
  }
  if (const std::string other = program.other_compiler(); !other.empty())
    fmt::print("The build names {}, but these sizes and the policy are for {}.\n", other,
               program.clang().name());
  fmt::print("To build with the policy, give {} this flag:\n\n    {}\n", program.clang().name(),
             quoted_for_shell("-fpass-plugin=" + (fs::canonical(folder) / kPluginFile).native()));
}

}  // namespace

int train(const ProgramOptions& program_options, const TrainingOptions& options) {
  const Budget budget(options);
  const Program program(program_options);
  check_output(options.output);
  // Where LLVM's headers are missing, this fails before the long work.
  auto inliner = std::async(std::launch::async, mlgo::build_inliner, std::cref(program.clang()));
  mlgo::build_probe(program.clang());
  inliner.get();

  fmt::print(stderr, "Training with {}, {} jobs at a time; compiles are kept in {}\n", program.clang().name(),
             program.jobs(), program.cache().string());
  const std::vector<Module> modules = program.extract_modules();
  check_levels(modules);
  Compiler compiler(program, modules, {heuristic_rule()});
  const Trained trained = run_trainer(program, compiler, budget, options.seed);
  write_policy(trained, program, compiler, options.output);
  print_report(trained, program, options.output);
  return 0;
}

}  // namespace ingot::training
