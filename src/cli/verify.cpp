// `ingot verify`.
#include "cli/commands.h"
#include "passes/passes.h"
#include "tools/accuracy.h"
#include "tools/stage_results.h"

namespace ingot::cli {
namespace {

// Enough for a few rows of a chunk and a remainder, and quick for the evaluator.
constexpr int64_t kVerifiedRows = 7;

// Each of the steps below gives the reasons to fail that it finds.
using Failures = std::vector<std::string>;

StoredArrays open_expected(const std::string& path, const Graph& graph) {
  if (path.empty()) return {};
  StoredArrays arrays = open_npz(path);
  const auto& names = graph.output_names;
  require(!arrays.empty(), "{} holds no arrays; the model's outputs are {}", path, fmt::join(names, ", "));
  for (const auto& [name, array] : arrays) {
    require(std::ranges::find(names, name) != names.end(), "{} holds '{}', but the model's outputs are {}",
            path, name, fmt::join(names, ", "));
  }
  return arrays;
}

std::vector<Tensor> inputs_to_verify(const Arguments& arguments, const Fed& fed) {
  if (!arguments.inputs.empty()) return read_inputs(fed.graph, fed.inputs);
  const Draw draw = suitable_draw(fed.graph, kVerifiedRows);
  if (draw != Draw{})
    fmt::print("The usual random inputs do not suit the model. These have {}.\n", draw.text());
  return make_up_inputs(fed.graph, kVerifiedRows, draw);
}

void print_wrong_step(const Graph& graph, const std::vector<Tensor>& inputs, CompileOptions options,
                      Judge& judge, Verdict verdict) {
  const auto are_right = [&](const std::vector<Tensor>& outputs) {
    size_t index = 0;
    return std::ranges::all_of(outputs,
                               [&](const Tensor& found) { return judge(index++, found).verdict < verdict; });
  };
  const Compiled whole = compile_with_progress(remove_dead_code(graph), options);
  const size_t wrong = first_wrong_rewrite(whole.rewrites.size(), [&](size_t count) {
    options.max_rewrites = count;
    const Compiled compiled = compile_with_progress(remove_dead_code(graph), options);
    return are_right(Runner(compiled).run(inputs).outputs);
  });
  if (wrong > 0) {
    fmt::print("They part with rewrite {} of {}, {}; --max-rewrites {} avoids it.\n", wrong,
               whole.rewrites.size(), whole.rewrites[wrong - 1], wrong - 1);
  }
  if (verdict != Verdict::Wrong) return;
  const std::string stage =
      first_wrong_stage(whole, inputs, [&](const Evaluated& found) { return are_right(found.outputs); });
  if (!stage.empty()) fmt::print("The first stage with a wrong result is '{}'.\n", stage);
}

Failures judge_statuses(const Accuracy& accuracy, std::string_view advice) {
  const std::optional<Failure>& compiled = accuracy.compiled.failure;
  const std::string& exact = accuracy.judge->exact().failure;
  if (compiled && !exact.empty())
    return {fmt::format("these inputs give status 1: {}.{}", compiled->text(), advice)};
  if (compiled)
    return {fmt::format("the compiled code gives status 1, but the float64 evaluator does not: {}.",
                        compiled->text())};
  if (!exact.empty())
    return {fmt::format("the compiled code gives status 0, but the float64 evaluator does not: {}.", exact)};
  return {};
}

Failures judge_outputs(const Graph& graph, const std::vector<Tensor>& inputs, const Accuracy& accuracy,
                       const CompileOptions& options) {
  for (size_t i = 0; i < accuracy.outputs.size(); ++i)
    fmt::print("{} against the float64 evaluator: {}\n", graph.output_names[i], accuracy.outputs[i].text());
  if (accuracy.verdict == Accuracy::Verdict::Agrees) return {};
  const bool fault = accuracy.verdict == Accuracy::Verdict::CompilerFault;
  fmt::print("The two first part at node '{}': {}\n", accuracy.first_node, accuracy.at_first_node.text());
  print_wrong_step(graph, inputs, options, *accuracy.judge, fault ? Verdict::Wrong : Verdict::IllConditioned);
  return {fault ? "this is a compiler fault: rounding does not explain it. Please report it."
                : "the model is ill-conditioned on these inputs. Rounding explains the difference, so any "
                  "runtime may err as much."};
}

// Agreement on NaN, or on no elements, says nothing about the arithmetic.
Failures judge_evidence(const Graph& graph, const std::vector<Tensor>& outputs, std::string_view advice) {
  if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.size() == 0; }))
    return {fmt::format("every output is empty, so nothing was compared.{}", advice)};
  Failures failures;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_all_nan(outputs[i])) continue;
    failures.push_back(
        fmt::format("'{}' is all NaN, so no number of it was compared.{}", graph.output_names[i], advice));
  }
  return failures;
}

Failures judge_expected(const Arguments& arguments, const Graph& graph, const std::vector<Tensor>& inputs,
                        const std::vector<Tensor>& outputs, const StoredArrays& expected) {
  if (expected.empty()) return {};
  Judge judge(graph, inputs, arguments.tolerance, Arithmetic::AnyRuntime);
  bool all_agree = true;
  int64_t compared = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = graph.output_names[i];
    std::string outcome = "not compared, as the file lacks it";
    if (const auto stored = expected.find(name); stored != expected.end()) {
      const Tensor wanted = stored->second.read();
      const Finding finding = judge(i, outputs[i], wanted);
      const auto type_of = [](const Tensor& tensor) {
        return Type{tensor.dtype(), shape_of(tensor.shape())}.text();
      };
      outcome = are_comparable(outputs[i], wanted)
                    ? finding.text()
                    : fmt::format("it is {}, not {}", type_of(outputs[i]), type_of(wanted));
      all_agree &= finding.verdict == Verdict::Agrees;
      compared += wanted.size();
    }
    fmt::print("{} against {}: {}\n", name, arguments.expected, outcome);
  }
  if (!all_agree) return {"the compiled code does not give the expected outputs."};
  if (compared > 0) return {};
  return {fmt::format("every array of {} is empty, so nothing was compared with it.", arguments.expected)};
}

}  // namespace

int verify(const Arguments& arguments) {
  if (!std::isfinite(arguments.tolerance) || arguments.tolerance < 0)
    throw UsageError("--tolerance must be finite and not negative");
  const CompileOptions options = compile_options(arguments, true);
  const Fed fed = feed(arguments);
  const StoredArrays expected = open_expected(arguments.expected, fed.graph);
  const std::vector<Tensor> inputs = inputs_to_verify(arguments, fed);
  const auto execute = [&](Graph graph) {
    const Compiled compiled = compile_with_progress(std::move(graph), options);
    return Runner(compiled).run(inputs);
  };
  const Accuracy accuracy = measure_accuracy(fed.graph, inputs, execute, arguments.tolerance);

  const std::string_view advice =
      arguments.inputs.empty() ? " The inputs were random; give real ones with --inputs." : "";
  Failures failures = judge_statuses(accuracy, advice);
  // After a failed check the outputs mean nothing.
  if (failures.empty()) {
    failures = judge_outputs(fed.graph, inputs, accuracy, options);
    failures = joined(failures, judge_evidence(fed.graph, accuracy.judge->exact().outputs, advice),
                      judge_expected(arguments, fed.graph, inputs, accuracy.compiled.outputs, expected));
  }
  for (const std::string& failure : failures) fmt::print("FAILED: {}\n", failure);
  if (!failures.empty()) return 1;
  fmt::print("OK: each element is within {:g}, or within its rounding error.\n", arguments.tolerance);
  return 0;
}

}  // namespace ingot::cli
