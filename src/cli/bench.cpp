// The commands that time a model.
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "passes/passes.h"
#include "support/staged_files.h"
#include "tools/report/page.h"

namespace ingot::cli {
namespace {

int64_t bytes_moved(const KernelProfile& kernel) {
  return (kernel.weight_bytes + kernel.read_bytes + kernel.written_bytes) * kernel.calls;
}

// Fills in the times of code that was compiled from the graph.
void measure(report::Measured& measured, Graph graph, CompileOptions options,
             const std::vector<Tensor>& inputs, bool profiles, int threads = 1) {
  Progress bar;
  options.show_progress = shown_on(bar);
  bar.show(0, 1, "timing");
  measured.time = time_call(measured.compiled, options.target, inputs, threads);
  if (!measured.time.failure.empty())
    fmt::print(stderr,
               "ingot: note: {}. The time may be that of a call cut short; give real inputs with --inputs\n",
               measured.time.failure);
  if (profiles)
    measured.kernels = profile_kernels(std::move(graph), options, inputs, measured.time.best_microseconds);
}

void print_timing_as_json(const report::Measured& measured, bool profiles) {
  nlohmann::ordered_json json{{"cpu", measured.time.cpu},
                              {"dims", measured.time.sizes},
                              {"microseconds", measured.time.best_microseconds},
                              {"median_microseconds", measured.time.median_microseconds}};
  if (profiles) json["kernels"] = nlohmann::ordered_json::array();
  for (const KernelProfile& kernel : measured.kernels) {
    json["kernels"].push_back({{"layer", kernel.layer},
                               {"fused", kernel.fused},
                               {"loops", kernel.loops},
                               {"calls", kernel.calls},
                               {"microseconds", kernel.microseconds},
                               {"gflops", kernel.gflops},
                               {"bytes", bytes_moved(kernel)}});
  }
  fmt::print("{}\n", json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void print_timing(const report::Measured& measured, bool profiles) {
  const CallTime& time = measured.time;
  std::string sizes;
  for (const auto& [axis, size] : time.sizes) sizes += fmt::format(", {} = {}", axis, size);
  fmt::print("{:.3f} us a call at best, {:.3f} median ({}{})\n", time.best_microseconds,
             time.median_microseconds, time.cpu, sizes);
  if (profiles) fmt::print("{:>10} {:>7} {:>8} {:>10}  layer and loops\n", "us", "calls", "GFLOP/s", "bytes");
  for (const KernelProfile& kernel : measured.kernels) {
    fmt::print("{:10.3f} {:7} {:8.1f} {:10}  {}  {}\n", kernel.microseconds, kernel.calls, kernel.gflops,
               bytes_moved(kernel), kernel.layer, kernel.loops);
  }
}

}  // namespace

int bench(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, true);
  if (options.for_cuda && arguments.profile)
    throw UsageError(
        "--profile times the CPU's kernels; for a GPU's, run this command under NVIDIA's ncu without it");
  Fed fed = feed(arguments);
  const std::vector<Tensor> inputs = inputs_for(arguments, fed, arguments.batch);
  report::Measured measured{compile_with_progress(remove_dead_code(fed.graph), options)};
  measure(measured, std::move(fed.graph), options, inputs, arguments.profile, arguments.threads);
  (arguments.json ? print_timing_as_json : print_timing)(measured, arguments.profile);
  return 0;
}

int write_report(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, true);
  ImportOptions importing = import_options(arguments);
  importing.outlines = true;
  const std::filesystem::path output = arguments.output;
  require(output.has_filename(), "cannot write {}: it names a folder", arguments.output);
  Imported imported = import_model(*open_model(arguments.model), importing);
  std::optional<report::Measured> measured;
  if (imported.graph) {
    const std::vector<Tensor> inputs = make_up_inputs(*imported.graph, arguments.batch);
    measured = report::Measured{compile_with_progress(remove_dead_code(*imported.graph), options)};
    // The launches are only listed, so no GPU is needed. Without them, it is the CPU's code that runs.
    if (auto cuda = std::exchange(measured->compiled.cuda, {})) measured->launches = std::move(cuda->plan);
    measure(*measured, std::move(*imported.graph), options, inputs, true);
  }
  write_together({{output, report::make_page(arguments.model, imported, measured)}});
  if (!measured) fmt::print(stderr, "ingot: note: the model will not compile; the report shows why\n");
  return 0;
}

}  // namespace ingot::cli
