// The commands that compile a model, and run it on arrays.
#include "cli/commands.h"
#include "tools/streaming.h"

namespace ingot::cli {

Compiled compile_with_progress(Graph graph, CompileOptions options) {
  Progress bar;
  if (options.dump_stages.empty()) options.show_progress = shown_on(bar);
  return ingot::compile(std::move(graph), options);
}

int compile(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, false);
  const ImportOptions importing = import_options(arguments);
  std::unique_ptr<Model> model = open_model(arguments.model);
  Graph graph = graph_or_error(import_model(*model, importing));
  const std::vector<std::filesystem::path> sources = model->files();
  model.reset();  // Its file leaves memory before the rest begins.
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
  Fed fed = feed(arguments);
  const Compiled compiled = compile_with_progress(std::move(fed.graph), options);
  Progress bar;
  run_to_file(compiled, fed.inputs, arguments.output, arguments.seed, arguments.threads, shown_on(bar));
  return 0;
}

}  // namespace ingot::cli
