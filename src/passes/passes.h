#pragma once

#include <span>
#include <string_view>

#include "ir/rewrite.h"

// Rewrites that are right on any target. Each builds a new graph, so each also folds constants and sizes,
// merges common subexpressions and drops dead code.
namespace ingot {

// Replaces arithmetic by cheaper arithmetic.
Graph simplify(const Graph& graph);

// Scales the results of attention instead of its weights.
Graph simplify_softmax(const Graph& graph);

// Moves normalisation and scaling on either side of a layer into its weights and bias.
Graph fold_scales(const Graph& graph);

// Checks each element where a model checks a reduction of them, so that rows stay independent.
Graph spread_checks(const Graph& graph);

// Drops index checks that cannot fail, and turns indexing whose pattern is known into plainer indexing.
Graph simplify_indexing(const Graph& graph);

// Gives counted loops one counter, and moves out of them the work that needs nothing from an earlier step.
Graph hoist_from_loops(const Graph& graph);

// Runs independent loops of one length as one loop, so that their latencies overlap.
Graph merge_loops(const Graph& graph);

// Moves a dense layer ahead of the gathers, broadcasts and linear layers that feed it, where it has less to
// do.
Graph project_early(const Graph& graph);

// Applies what follows a lookup in a constant table to the table.
Graph fold_tables(const Graph& graph);

// Computes large convolutions with fewer multiplications.
Graph use_winograd(const Graph& graph);

struct Pass {
  std::string_view name;
  Graph (*run)(const Graph&);
  bool suits_only_cpus = false;
  bool makes_weights = false;  // From others, so it must leave alone a model whose own do not fit in memory.
};

// In the order in which they run.
std::span<const Pass> passes();

}  // namespace ingot
