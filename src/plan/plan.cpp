#include "ir/advice.h"
#include "ir/rewrite.h"
#include "plan/arena.h"
#include "plan/bounds.h"
#include "plan/epilogues.h"
#include "plan/hints.h"
#include "plan/layouts.h"
#include "plan/lower.h"
#include "plan/merge.h"
#include "plan/program.h"
#include "plan/rows.h"
#include "plan/strips.h"
#include "plan/tile_rows.h"
#include "plan/vectorize.h"

namespace ingot::plan {
namespace {

// Some of a graph's results, with the part of the graph that they need.
struct Job {
  Graph graph;
  std::vector<Endpoint> parameters, results;
};

class Planner {
 public:
  Planner(const Graph& graph, const PlanOptions& options) : graph_(graph), options_(options) {}

  Program run() {
    describe_interface();
    std::optional<RowProof> proof = prove_rows(graph_);
    if (proof && proof->mixer) {
      program_.why_not_tiled = fmt::format(
          "the rows along '{}' are not independent, from node '{}' on. They are computed together, so "
          "scratch grows with their number; {} compiles for one size",
          proof->axis, proof->mixer->origin, dim_flag(proof->axis.text()));
      proof.reset();
    }

    std::vector<Endpoint> tiled;
    std::vector<Endpoint> once;
    for (int i = 0; i < std::ssize(program_.outputs); ++i) {
      const std::optional<Dim> step = proof ? proof->output_steps[i] : std::nullopt;
      (step ? tiled : once)
          .push_back({graph_.body.results[i], {.kind = Buffer::Kind::Output, .port = i}, step});
    }
    for (size_t i = 0; i < graph_.variables.size(); ++i) {
      once.push_back(
          {graph_.body.results[program_.outputs.size() + i], state_buffer(graph_.variables[i].name)});
    }
    const auto checks_rows = [&](const Node& node) {
      return proof && node.as<Check>() && row_axis(node.types[0].shape, proof->axis);
    };
    bool has_tiled_checks = false;
    for_each_node(graph_.body, [&](const Node& node) { has_tiled_checks |= checks_rows(node); });
    if (has_tiled_checks || !tiled.empty())
      program_.tiling = plan_tiles(make_job(tiled, proof->axis, checks_rows), *proof);
    program_.once = finish(lower(make_job(once, 0, std::not_fn(checks_rows)), {}));
    if (!program_.checks.empty()) program_.scratch_bytes = max(program_.scratch_bytes, kCacheLine);
    return std::move(program_);
  }

 private:
  void describe_interface() {
    for (const Value input : graph_.inputs()) program_.inputs.push_back({input_name(input), input.type()});
    for (size_t i = 0; i < graph_.output_names.size(); ++i) {
      program_.outputs.push_back({graph_.output_names[i], graph_.body.results[i].type()});
    }
    program_.axes = graph_.axes();
    program_.conditions = graph_.conditions;
    std::set<std::string> listed;
    for_each_node(graph_.body, [&](const Node& node) {
      if (!node.as<Check>()) return;
      const std::string text = failure_text(node.origin, node.as<Check>()->cause);
      if (listed.insert(text).second) program_.checks.push_back(text);
    });
    for (const Variable& variable : graph_.variables) {
      const int64_t bytes = variable.initial.bytes();
      program_.state.push_back(
          {program_.state_bytes, program_.weights.add(variable.initial), bytes, variable.seeded});
      program_.state_bytes += ceil_div(bytes, kCacheLine).value() * kCacheLine;
    }
  }

  Buffer state_buffer(const std::string& name) const {
    const auto slot = std::ranges::find(graph_.variables, name, &Variable::name) - graph_.variables.begin();
    return {
        .kind = Buffer::Kind::State, .port = static_cast<int>(slot), .offset = program_.state[slot].offset};
  }

  Job make_job(std::vector<Endpoint> results, const Dim& batch, const CheckFilter& checks) const {
    Values values;
    for (const Endpoint& result : results) values.push_back(result.value);
    Job job{with_outputs(graph_, values, checks), {}, std::move(results)};
    for (size_t i = 0; i < job.results.size(); ++i) job.results[i].value = job.graph.body.results[i];
    const int inputs = static_cast<int>(program_.inputs.size());
    for (int i = 0; i < std::ssize(job.graph.body.parameters); ++i) {
      const Value parameter = job.graph.body.parameters[i];
      const bool batched = !batch.is_constant() && row_axis(parameter.shape(), batch);
      job.parameters.push_back({parameter,
                                i < inputs ? Buffer{.kind = Buffer::Kind::Input, .port = i}
                                           : state_buffer(job.graph.variables[i - inputs].name),
                                batched ? std::optional<Dim>(1) : std::nullopt});
    }
    return job;
  }

  Routine lower(const Job& job, const TileScope& tile) {
    Routine routine = plan::lower(job.graph, job.parameters, job.results, tile, program_);
    split_long_epilogues(routine);
    merge_kernels(routine);
    for_each_kernel(routine.steps, drop_decided_tests);
    return routine;
  }

  Routine finish(Routine routine) {
    cut_into_strips(routine);
    mark_sparse_inputs(routine);
    choose_layouts(routine, program_.weights, options_);
    vectorize(routine, program_.weights, options_);
    assign_scratch(routine);
    mark_far_weights(routine, program_.weights);
    program_.scratch_bytes = max(program_.scratch_bytes, routine.scratch_bytes);
    return routine;
  }

  Tiling plan_tiles(const Job& job, const RowProof& proof) {
    const Dim& batch = proof.axis;
    Routine single = lower(job, {batch, 1});
    Tiling tiling{.axis = batch, .rows = choose_tile_rows(single), .positional = proof.positional};
    if (tiling.rows > 1) tiling.full = finish(lower(job, {batch, Dim::axis(kTileRows, 2, tiling.rows)}));
    tiling.single = finish(std::move(single));
    return tiling;
  }

  const Graph& graph_;
  const PlanOptions& options_;
  Program program_;
};

}  // namespace

Program make_program(const Graph& graph, const PlanOptions& options) { return Planner(graph, options).run(); }

}  // namespace ingot::plan
