#include "loops/lower.h"

#include "ir/rewrite.h"
#include "loops/bounds.h"
#include "loops/common.h"
#include "loops/epilogues.h"
#include "loops/lower_routine.h"
#include "loops/merge.h"
#include "loops/rows.h"
#include "support/advice.h"

namespace ingot::loops {
namespace {

constexpr int64_t kStateAlignment = 64;

// Some of a graph's results, with the part of the graph that they need.
struct Job {
  Graph graph;
  std::vector<Endpoint> parameters, results;
};

class ProgramBuilder {
 public:
  ProgramBuilder(const Graph& graph, const Preferences& preferences)
      : graph_(graph), preferences_(preferences) {}

  Program run() {
    describe_interface();
    std::optional<RowProof> proof = prove_rows(graph_);
    if (proof && proof->mixer) {
      program_.why_not_chunked = fmt::format(
          "the rows along '{}' are not independent, from node '{}' on. They are computed together, so "
          "scratch grows with their number; {} compiles for one size",
          proof->axis, proof->mixer->origin, dim_flag(proof->axis.text()));
      proof.reset();
    }

    std::vector<Endpoint> chunked;
    std::vector<Endpoint> once;
    for (int i = 0; i < std::ssize(program_.outputs); ++i) {
      const std::optional<Dim> step = proof ? proof->output_steps[i] : std::nullopt;
      (step ? chunked : once)
          .push_back({graph_.body.results[i], {.kind = Buffer::Kind::Output, .port = i}, step});
    }
    for (size_t i = 0; i < graph_.variables.size(); ++i) {
      once.push_back(
          {graph_.body.results[program_.outputs.size() + i], state_buffer(graph_.variables[i].name)});
    }
    const auto checks_rows = [&](const Node& node) {
      return proof && node.as<Check>() && row_axis(node.types[0].shape, proof->axis);
    };
    bool has_chunked_checks = false;
    for_each_node(graph_.body, [&](const Node& node) { has_chunked_checks |= checks_rows(node); });
    if (has_chunked_checks || !chunked.empty())
      program_.chunking = lower_chunks(make_job(graph_, chunked, proof->axis, checks_rows), *proof);
    program_.once = lower(make_job(graph_, once, 0, std::not_fn(checks_rows)), {});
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
      if (const auto* measure = node.as<Measure>();
          measure && std::ranges::count(program_.measures, measure->axis) == 0)
        program_.measures.push_back(measure->axis);
      if (!node.as<Check>()) return;
      const std::string text = failure_text(node.origin, node.as<Check>()->cause);
      if (!listed.insert(text).second) return;
      if (node.as<Check>()->is_bound) program_.bound_checks.insert(static_cast<int>(program_.checks.size()));
      program_.checks.push_back(text);
    });
    for (const Variable& variable : graph_.variables) {
      program_.state.push_back({program_.state_bytes, variable.initial, variable.seeded});
      program_.state_bytes += ceil_div(variable.initial.bytes(), kStateAlignment).value() * kStateAlignment;
    }
  }

  Buffer state_buffer(const std::string& name) const {
    const auto slot = std::ranges::find(graph_.variables, name, &Variable::name) - graph_.variables.begin();
    return {
        .kind = Buffer::Kind::State, .port = static_cast<int>(slot), .offset = program_.state[slot].offset};
  }

  Job make_job(const Graph& graph, std::vector<Endpoint> results, const Dim& batch,
               const CheckFilter& checks) const {
    Job job{with_outputs(graph, values_of(results), checks), {}, std::move(results)};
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

  Routine lower(const Job& job, const ChunkScope& chunk) {
    Routine routine = lower_routine(job.graph, job.parameters, job.results, chunk, program_, constants_);
    split_long_epilogues(routine, preferences_.most_results_before_maths);
    merge_kernels(routine);
    for_each_kernel(routine.steps, drop_decided_tests);
    return routine;
  }

  // Makes them parameters of the job.
  Routine lower_common_values(Job& job, const Dim& batch) {
    const Values wanted = joined(job.graph.body.parameters, values_of(job.results));
    std::vector<Endpoint> common;
    for (const Value value : common_to_rows(job.graph, wanted, batch)) {
      common.push_back({value,
                        {.kind = Buffer::Kind::Common,
                         .port = static_cast<int>(common.size()),
                         .bytes = product(value.shape()) * size_of(value.dtype())}});
    }
    if (common.empty()) return {};
    job.parameters = joined(job.parameters, common);
    return lower(make_job(job.graph, common, 0, [](const Node&) { return false; }), {});
  }

  Chunking lower_chunks(Job job, const RowProof& proof) {
    Chunking chunking{
        .axis = proof.axis, .before = lower_common_values(job, proof.axis), .positional = proof.positional};
    chunking.single = lower(job, {proof.axis, 1});
    chunking.rows = preferences_.rows_in_chunk(chunking.single);
    if (chunking.rows != 1)
      chunking.full =
          lower(job, {proof.axis, Dim::up_to(kChunkRows, preferences_.fewest_rows_in_chunk, chunking.rows)});
    return chunking;
  }

  const Graph& graph_;
  const Preferences& preferences_;
  DenseConstants constants_;
  Program program_;
};

}  // namespace

Program lower(const Graph& graph, const Preferences& preferences) {
  return ProgramBuilder(graph, preferences).run();
}

}  // namespace ingot::loops
