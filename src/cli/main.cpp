#include <CLI/CLI.hpp>
#include <csignal>

#include "abi/thread_pool.h"
#include "cli/commands.h"
#include "compat/tools.h"
#include "support/installation.h"

namespace ingot::cli {
namespace {

enum ExitStatus { kRefused = 1, kWrongUsage = 2 };

void add_model_options(CLI::App& command, Arguments& arguments) {
  command
      .add_option("MODEL", arguments.model,
                  "A SavedModel folder, a GraphDef, a .tflite or an .onnx file, or a forest of TMVA, XGBoost "
                  "or LightGBM")
      ->required();
  const auto add = [&](const char* flag, auto& target, const char* form, const char* help) {
    return command.add_option(flag, target, help)
        ->type_name(form)
        ->allow_extra_args(false)
        ->group("Model options");
  };
  add("--signature", arguments.signature, "KEY",
      "Default: serving_default, or the only signature with outputs");
  add("--tags", arguments.tags, "LIST", "The tags of the SavedModel's graph")->delimiter(',');
  add("--feed", arguments.feeds, "NAME[=SHAPE]",
      "Make a tensor an input, or give an input's shape: x=batch,particles,4");
  add("--fetch", arguments.fetches, "NAME", "Make a tensor an output");
  add("--dim", arguments.dims, "AXIS=N|LOW..HIGH",
      "Fix or bound a named axis: batch=1, steps=1..512, n=..64");
  add("--const", arguments.consts, "NAME=VALUE", "Fix the value of an input: training=false, shape=1,2");
  add("--target", arguments.triple, "TRIPLE", "Default: this machine's");
  add("--cpu", arguments.cpus, "LIST", "Levels to compile: x86-64, x86-64-v3, x86-64-v4 or native")
      ->delimiter(',');
  add("--skip-pass", arguments.skipped_passes, "LIST", "Leave out these rewrites")
      ->delimiter(',')
      ->check(CLI::IsMember(pass_names()));
  add("--max-rewrites", arguments.max_rewrites, "N", "Make only the first N rewrites")
      ->check(CLI::NonNegativeNumber.description(""));
  command
      .add_flag("--reproducible", arguments.reproducible,
                "The same bits on every CPU and GPU, and at every batch size")
      ->group("Model options");
  command.add_flag("--no-amx", arguments.avoids_amx, "Do without Intel's AMX, which takes a system call")
      ->group("Model options");
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Ingot compiles a trained model into one object file that depends on nothing.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.add_flag_callback(
      "--cmake-dir",
      [] { throw CLI::CallForVersion((installation_folder() / "lib/cmake/ingot").string(), 0); },
      "Print the folder to give CMake as ingot_DIR");
  app.footer("Exit status: 0 done; 1 the model or data is refused, or the check fails; 2 wrong usage.");
  // Newer releases of CLI11 would miss a command before they look at --cmake-dir.
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  Arguments arguments;
  int (*chosen)(const Arguments&) = nullptr;

  const auto add_command = [&](const char* name, const char* help, int (*function)(const Arguments&)) {
    CLI::App* command = app.add_subcommand(name, help)->callback([&chosen, function] { chosen = function; });
    if (function != ops) add_model_options(*command, arguments);
    if (function == inspect || function == check || function == ops || function == bench) {
      command->add_flag("--json", arguments.json, "Print JSON");
    }
    if (function != ops && function != inspect) {
      command
          ->add_option("--device", arguments.device, "With cuda, also compile for NVIDIA GPUs, and run there")
          ->check(CLI::IsMember({"cpu", "cuda"}))
          ->group("Model options");
    }
    if (function == compile || function == bench) {
      command->add_option("--tuning", arguments.tuning, "The choices of --tune")->type_name("FILE");
    }
    if (function == compile || function == bench || function == write_report) {
      command->add_option("--batch", arguments.batch, "Rows in a call that is timed")
          ->capture_default_str()
          ->check(CLI::Range(int64_t{0}, limits::kAxisSize));
    }
    if (function == compile || function == run) {
      const std::vector<std::string> stages = joined(stage_names(), std::vector<std::string>{"all"});
      command
          ->add_option("--dump-ir", arguments.dump_stages,
                       fmt::format("Print the IR after these stages: {}", fmt::join(stages, ", ")))
          ->check(CLI::IsMember(stages).description(""))
          ->type_name("[STAGES]")
          ->delimiter(',')
          ->expected(0, 1)
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
          ->default_str("all");
    }
    return command;
  };

  add_command("inspect", "Show a model's signatures, inputs, outputs, parameters and arithmetic", inspect);
  add_command("check", "Tell whether a model will compile, with every obstacle at once", check);
  add_command("ops", "List the supported ops", ops)
      ->add_option("--format", arguments.format, "Only those of one format")
      ->check(CLI::IsMember({"tensorflow", "tflite", "onnx"}));

  CLI::App* command =
      add_command("compile", "Write NAME.o, NAME.h, NAME.hpp and NAME.json, for every CPU level", compile);
  command->add_option("-o,--output", arguments.output, "The folder to write in")
      ->type_name("DIR")
      ->required();
  command->add_option("--name", arguments.name, "Names the files and starts every symbol")
      ->capture_default_str();
  command->add_flag("--shared", arguments.shared, "Also write libNAME.so");
  CLI::Option* tunes = command->add_flag(
      "--tune", arguments.tunes,
      "Time each kernel's best few schedules here, unless --tuning or DIR/NAME.tuning.json has them");
  command->get_option("--batch")->needs(tunes);
  command->add_option("--inputs", arguments.inputs, "To time. Default: seeded random inputs")
      ->type_name("NPZ")
      ->needs(tunes)
      ->excludes("--batch");
  command->add_option("--depfile", arguments.depfile, "Write a Make rule that lists the model's files")
      ->type_name("FILE");
  command->add_flag("--print-sources", arguments.print_sources,
                    "Print the model's files, each followed by a NUL");

  command = add_command("run", "Compile a model and run it on arrays", run);
  command->add_option("--inputs", arguments.inputs, "An array for each input, by name")
      ->type_name("NPZ")
      ->required();
  command->add_option("-o,--output", arguments.output, "Where to write the outputs")
      ->type_name("NPZ")
      ->required();
  const auto add_threads = [&] {
    return command
        ->add_option("--threads", arguments.threads, "Share the work among threads, with the same results")
        ->check(CLI::Range(1, abi::ThreadPool::kMostThreads));
  };
  add_threads();
  command->add_option("--seed", arguments.seed, "For a model that draws random numbers")
      ->capture_default_str();

  command = add_command("verify", "Compare compiled code with the float64 evaluator", verify);
  CLI::Option* inputs =
      command->add_option("--inputs", arguments.inputs, "Default: seeded random inputs")->type_name("NPZ");
  command->add_option("--expected", arguments.expected, "Also compare with these outputs")
      ->type_name("NPZ")
      ->needs(inputs);
  command->add_option("--tolerance", arguments.tolerance, "As a share of each element's magnitude")
      ->capture_default_str();

  command = add_command("bench", "Time a model", bench);
  command->add_option("--inputs", arguments.inputs, "Default: seeded random inputs")
      ->type_name("NPZ")
      ->excludes("--batch");
  command->add_flag("--profile", arguments.profile, "Also time each kernel")->excludes(add_threads());

  add_command("report", "Write a page with the graph, what was fused, time, memory and obstacles",
              write_report)
      ->add_option("-o,--output", arguments.output, "The page to write")
      ->type_name("HTML")
      ->required();

  app.add_subcommand("compat", "Stand in for TensorFlow's and CMS's AOT tools");
  if (argc > 1 && argv[1] == std::string_view("compat")) return compat::run({argv + 2, argv + argc});
  app.add_subcommand("mlgo", "Train and deploy LLVM's MLGO policies with a stock clang");
  if (argc > 1 && argv[1] == std::string_view("mlgo")) return mlgo_command({argv + 2, argv + argc});

  try {
    app.parse(argc, argv);
    if (!chosen) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  // So that a limit on the size of files is an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = chosen(arguments);
  if (std::fflush(stdout) != 0) fail("cannot write to standard output: {}", std::strerror(errno));
  return status;
}

int complain(const char* kind, const char* message, int status) {
  std::fprintf(stderr, "ingot: %s: %s\n", kind, message);
  return status;
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  using namespace ingot::cli;
  try {
    return run_command_line(argc, argv);
  } catch (const UsageError& error) {
    return complain("error", error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return complain("error", "out of memory", kRefused);
  } catch (const std::runtime_error& error) {
    return complain("error", error.what(), kRefused);
  } catch (const std::exception& error) {
    return complain("internal error, please report it", error.what(), kRefused);
  }
}
