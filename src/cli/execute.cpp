// The commands that compile a model, and run it on arrays.
#include "cli/commands.h"
#include "support/advice.h"
#include "support/staged_files.h"
#include "tools/streaming.h"
#include "tools/tuner.h"

namespace ingot::cli {

Compiled compile_with_progress(Graph graph, CompileOptions options) {
  Progress bar;
  if (options.dump_stages.empty()) options.show_progress = shown_on(bar);
  return ingot::compile(std::move(graph), options);
}

// The arrays of --inputs only give the sizes to time, and leave the object's axes as they are.
static cpu::Tuning tune_and_save(const Arguments& arguments, const Graph& graph, CompileOptions options) {
  const std::vector<Tensor> inputs = arguments.inputs.empty() ? make_up_inputs(graph, arguments.batch)
                                                              : inputs_for(arguments, feed(arguments), 0);
  std::optional<Progress> bar(std::in_place);
  options.show_progress = shown_on(*bar);
  const Tuned tuned = tune(graph, options, inputs);
  bar.reset();
  if (tuned.kernels == 0 && std::filesystem::exists(arguments.tuning)) return tuned.tuning;
  write_together({{arguments.tuning, to_json(tuned.tuning)}});
  fmt::print(stderr, "ingot: tuning changed {} of {} kernels, and saved {:.1f}% of the time; see {}\n",
             tuned.changed, tuned.kernels, 100 * tuned.share_saved, arguments.tuning);
  return tuned.tuning;
}

int compile(const Arguments& typed) {
  Arguments arguments = typed;
  if (arguments.tunes && arguments.tuning.empty())
    arguments.tuning = std::filesystem::path(arguments.output) / (arguments.name + ".tuning.json");
  CompileOptions options = compile_options(arguments, false);
  const ImportOptions importing = import_options(arguments);
  std::unique_ptr<Model> model = open_model(arguments.model);
  Graph graph = graph_or_error(import_model(*model, importing));
  std::vector<std::filesystem::path> sources = model->files();
  if (!arguments.tuning.empty()) sources.emplace_back(arguments.tuning);
  model.reset();  // Its file leaves memory before the rest begins.
  if (arguments.tunes) options.tuning = tune_and_save(arguments, graph, options);
  const Compiled compiled = compile_with_progress(std::move(graph), options);
  if (!arguments.depfile.empty())
    write_depfile(arguments.depfile, std::filesystem::path(arguments.output) / (arguments.name + ".o"),
                  sources);
  write_files(compiled, arguments.output, arguments.shared);
  for (size_t i = 0; arguments.print_sources && i < sources.size(); ++i)
    fmt::print("{}{}", sources[i].string(), '\0');
  if (!compiled.program.why_not_chunked.empty())
    fmt::print(stderr, "ingot: note: {}\n", compiled.program.why_not_chunked);
  return 0;
}

int run(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, true);
  if (arguments.inputs.empty()) throw UsageError("--inputs needs a file");
  std::map<std::string, int64_t> grown;
  for (Arguments tried = arguments;;) {
    Fed fed = feed(tried);
    const Compiled compiled = compile_with_progress(std::move(fed.graph), options);
    Progress bar;
    const std::optional<Failure> failure =
        run_to_file(compiled, fed.inputs, arguments.output, arguments.seed, arguments.threads, shown_on(bar));
    if (!failure) return 0;
    const std::optional<std::string> bound = passed_bound_in(failure->check);
    require(bound.has_value(), "{}. The model's own framework refuses these inputs too", failure->text());
    const std::optional<int64_t> larger = grown_bound(grown[*bound]);
    require(larger && !import_options(arguments).dims.contains(*bound), "{}", failure->text());
    tried.dims.push_back(fmt::format("{}=..{}", *bound, grown[*bound] = *larger));
  }
}

}  // namespace ingot::cli
