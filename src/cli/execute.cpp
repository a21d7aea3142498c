// The commands that compile a model, and those that run it on arrays.
#include "cli/commands.h"
#include "driver/accuracy.h"
#include "driver/streaming.h"
#include "ir/evaluator.h"
#include "passes/passes.h"

namespace ingot::cli {
namespace {

// Enough for a few rows of a tile and a remainder, and quick for the evaluator.
constexpr int64_t kVerifiedRows = 7;

bool matches_expected(const Arguments& arguments, const Graph& graph, const std::vector<Tensor>& outputs) {
  bool all_match = true;
  for (const auto& [name, wanted] : open_npz(arguments.expected)) {
    const auto output = std::ranges::find(graph.output_names, name);
    require(output != graph.output_names.end(), "{} holds '{}', but the model's outputs are {}",
            arguments.expected, name, fmt::join(graph.output_names, ", "));
    const Difference found = difference(outputs[output - graph.output_names.begin()], wanted.read());
    fmt::print("{} against {}: {}\n", name, arguments.expected, found.text());
    all_match &= found.within(arguments.tolerance);
  }
  if (!all_match) fmt::print("FAILED: the compiled code does not give the expected outputs.\n");
  return all_match;
}

Compiled compile_with_progress(Graph graph, CompileOptions options) {
  runtime::Progress bar;
  if (options.dump_stages.empty()) options.show_progress = shown_on(bar);
  return ingot::compile(std::move(graph), options);
}

void print_wrong_rewrite(const Graph& graph, const std::vector<Tensor>& inputs, CompileOptions options,
                         double tolerance) {
  const std::vector<Tensor> exact =
      evaluate(graph, inputs, initial_variables(graph, 0), {.float64 = true}).outputs;
  const std::vector<std::string> rewrites = compile_with_progress(remove_dead_code(graph), options).rewrites;
  const size_t wrong = first_wrong_rewrite(rewrites.size(), [&](size_t count) {
    options.max_rewrites = count;
    const Compiled compiled = compile_with_progress(remove_dead_code(graph), options);
    return std::ranges::equal(Runner(compiled).run(inputs).outputs, exact,
                              [&](const Tensor& found, const Tensor& wanted) {
                                return difference(found, wanted).within(tolerance);
                              });
  });
  if (wrong == 0) return;
  fmt::print("They part with rewrite {} of {}, {}; --max-rewrites {} avoids it.\n", wrong, rewrites.size(),
             rewrites[wrong - 1], wrong - 1);
}

}  // namespace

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
  if (!compiled.program.why_not_tiled.empty())
    fmt::print(stderr, "ingot: note: {}\n", compiled.program.why_not_tiled);
  return 0;
}

int run(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, true);
  if (arguments.inputs.empty()) throw UsageError("--inputs needs a file");
  Fed fed = feed(arguments);
  const Compiled compiled = compile_with_progress(std::move(fed.graph), options);
  runtime::Progress bar;
  run_to_file(compiled, fed.inputs, arguments.output, arguments.seed, arguments.threads, shown_on(bar));
  return 0;
}

int verify(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, true);
  const Fed fed = feed(arguments);
  const std::vector<Tensor> inputs = inputs_for(arguments, fed, kVerifiedRows);
  const auto execute = [&](Graph graph) {
    const Compiled compiled = compile_with_progress(std::move(graph), options);
    return Runner(compiled).run(inputs);
  };
  const Accuracy accuracy = measure_accuracy(fed.graph, inputs, execute, arguments.tolerance);
  for (size_t i = 0; i < accuracy.outputs.size(); ++i) {
    fmt::print("{} against the float64 evaluator: {}\n", fed.graph.output_names[i],
               accuracy.outputs[i].text());
  }
  if (accuracy.compiled.failure) fmt::print("{}\n", accuracy.compiled.failure->text());
  if (accuracy.verdict != Accuracy::Verdict::Agrees) {
    fmt::print("The two first part at node '{}': {}\n", accuracy.first_node, accuracy.at_first_node.text());
    print_wrong_rewrite(fed.graph, inputs, options, arguments.tolerance);
    fmt::print("FAILED: {}\n",
               accuracy.verdict == Accuracy::Verdict::IllConditioned
                   ? "the model is ill-conditioned on these inputs. Plain float32 arithmetic errs as much, "
                     "so any runtime would."
                   : "this is a compiler fault: float32 rounding does not explain it. Please report it.");
  }
  const bool expected =
      arguments.expected.empty() || matches_expected(arguments, fed.graph, accuracy.compiled.outputs);
  if (!expected || accuracy.verdict != Accuracy::Verdict::Agrees) return 1;
  fmt::print("OK: within {:g}.\n", arguments.tolerance);
  return 0;
}

}  // namespace ingot::cli
