#include "driver/compile.h"

#include "codegen/gpu/host.h"
#include "codegen/gpu/kernels.h"
#include "emit/identifiers.h"
#include "emit/manifest.h"
#include "emit/row_header.h"
#include "ir/printer.h"
#include "ir/rewrite.h"
#include "ir/verifier.h"
#include "loops/printer.h"
#include "loops/verifier.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// The result so far, and what only the next stage needs.
struct Compilation : Compiled {
  const CompileOptions& options;
  RewriteLog log{options.max_rewrites};
  loops::Program loops;
  std::optional<codegen::Module> module;
};

struct Stage {
  std::string_view name;
  std::function<void(Compilation&)> run;
  std::function<void(const Compilation&)> verify;
  std::function<std::string(const Compilation&)> print;
  bool is_for_cuda = false;
};

Stage graph_stage(std::string_view name, std::function<void(Compilation&)> run) {
  return {name, std::move(run), [](const Compilation& c) { verify(c.graph); },
          [](const Compilation& c) { return to_string(c.graph); }};
}

bool has_outsized_constants(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.as<Constant>() && node.as<Constant>()->value.is_outsized();
  });
}

Stage pass_stage(const Pass& pass) {
  return graph_stage(pass.name, [&pass](Compilation& c) {
    c.options.show_progress(&pass - passes().data(), passes().size(), "passes");
    c.log.pass = pass.name;
    // Only to give the CPU's bits does a GPU need what suits a CPU alone.
    if (pass.suits_only_cpus && c.options.for_cuda && !c.options.reproducible && !c.cuda)
      c.cuda = {remove_dead_code(c.graph)};
    if (!pass.makes_weights || !has_outsized_constants(c.graph)) c.graph = pass.run(c.graph);
  });
}

std::string numbered(const std::vector<std::string>& lines) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) text += fmt::format("{} {}\n", i + 1, lines[i]);
  return text;
}

void generate_llvm(Compilation& c) {
  const CompileOptions& options = c.options;
  c.manifest = make_manifest(c.program, c.name, c.schedule.target, options.reproducible, options.for_cuda,
                             inputs_in_use(c.graph));
  c.counted = codegen::generate(c.module.emplace(options.target.triple, options.reproducible), c.program,
                                c.schedule, {c.name, c.manifest, options.profile, options.shares_weights});
  if (c.cuda) generate_cuda_host(*c.module, c.cuda->plan, c.cuda->ptx, c.name, *options.target.baseline);
  if (options.may_be_linked_twice) c.module->make_exports_weak();
}

void plan_launches(Compilation& c) {
  if (!c.cuda) c.cuda = {remove_dead_code(c.graph)};
  loops::Program program = loops::lower(c.cuda->graph, gpu::preferences());
  verify(program);
  c.cuda->row_header = make_row_header(program, c.name, c.options.reproducible);
  c.cuda->plan = gpu::make_plan(std::move(program), {c.options.reproducible, c.options.typical_gpu_batches});
}

// The whole pipeline.
std::vector<Stage> stages() {
  std::vector<Stage> front{graph_stage("import", [](Compilation&) {})};
  for (const Pass& pass : passes()) front.push_back(pass_stage(pass));
  const std::vector<Stage> back{
      {.name = "rewrites",
       .run = [](Compilation& c) { c.rewrites = c.log.entries; },
       .verify =
           [](const Compilation& c) {
             expect(c.rewrites.size() <= c.options.max_rewrites, "rewrites are limited");
           },
       .print = [](const Compilation& c) { return numbered(c.rewrites); }},
      {.name = "loops",
       .run =
           [](Compilation& c) {
             c.options.show_progress(0, 1, "planning");
             c.loops = loops::lower(c.graph, cpu::preferences());
             if (!c.loops.inputs.empty()) c.loops.inputs[0].features = c.graph.feature_names;
           },
       .verify = [](const Compilation& c) { verify(c.loops); },
       .print = [](const Compilation& c) { return to_string(c.loops); }},
      {.name = "plan",
       .run =
           [](Compilation& c) {
             c.program = cpu::make_plan(std::move(c.loops), {c.options.reproducible});
             require(!c.program.weights_file || c.options.may_separate_weights,
                     "the weights need a file of their own, which only `ingot compile` for the CPU writes");
             require(c.program.state_bytes <= limits::kBytesInObject,
                     "the variables that the model writes are over the limit of 2 GiB");
           },
       .verify = [](const Compilation& c) { verify(c.program); },
       .print = [](const Compilation& c) { return to_string(c.program); }},
      {.name = "schedule",
       .run =
           [](Compilation& c) {
             c.schedule =
                 make_schedule(c.program, {c.options.target, c.options.reproducible, c.options.avoids_amx,
                                           c.options.tuning, c.options.least_task_work});
           },
       .verify = [](const Compilation& c) { verify(c.schedule, c.program); },
       .print = [](const Compilation& c) { return to_string(c.schedule, c.program); }},
      {.name = "launches",
       .run = plan_launches,
       .verify = [](const Compilation& c) { verify(c.cuda->plan); },
       .print = [](const Compilation& c) { return to_string(c.cuda->plan); },
       .is_for_cuda = true},
      {.name = "ptx",
       .run =
           [](Compilation& c) {
             c.cuda->ptx = codegen::generate_ptx(c.cuda->plan, c.name, c.options.reproducible);
           },
       .verify =
           [](const Compilation& c) {
             expect(c.cuda->ptx.find(".extern .func") == std::string::npos, "kernels call nothing");
           },
       .print = [](const Compilation& c) { return c.cuda->ptx; },
       .is_for_cuda = true},
      {.name = "llvm",
       .run = generate_llvm,
       .verify = [](const Compilation& c) { c.module->verify(); },
       .print = [](const Compilation& c) { return c.module->llvm_ir(); }},
      {.name = "object",
       .run =
           [](Compilation& c) {
             c.object = c.module->compile(
                 [&](size_t done, size_t all) { c.options.show_progress(done, all, "functions"); });
           },
       .verify = [](const Compilation& c) { c.object.verify(); },
       .print = [](const Compilation& c) { return c.object.text(); }},
  };
  return joined(front, back);
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : passes()) names.emplace_back(pass.name);
  return names;
}

std::vector<std::string> stage_names() {
  std::vector<std::string> names;
  for (const Stage& stage : stages()) names.emplace_back(stage.name);
  return names;
}

Graph graph_or_error(Imported imported) {
  if (imported.graph) return std::move(*imported.graph);
  if (imported.obstacles.size() == 1) throw Error(imported.obstacles[0].text());
  std::string message = fmt::format("the model has {} obstacles:", imported.obstacles.size());
  for (const Obstacle& obstacle : imported.obstacles) message += "\n  " + obstacle.text();
  throw Error(message);
}

void check_device(const Graph& graph, const CompileOptions& options) {
  if (options.for_cuda)
    codegen::check_parameters(graph.axes().size(), graph.inputs().size() + graph.output_names.size());
}

Compiled compile(Graph graph, const CompileOptions& options) {
  check_model_name(options.name);
  check_device(graph, options);
  const auto has = [](const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::count(names, name) > 0;
  };
  Compilation compilation{{options.name, std::move(graph)}, options};
  for (const Stage& stage : stages()) {
    if (has(options.skipped_passes, stage.name) || (stage.is_for_cuda && !options.for_cuda)) continue;
    stage.run(compilation);
    if (has(options.dump_stages, stage.name) || has(options.dump_stages, "all"))
      fmt::print("=== {} ===\n{}", stage.name, stage.print(compilation));
    stage.verify(compilation);
  }
  return std::move(static_cast<Compiled&>(compilation));
}

}  // namespace ingot
