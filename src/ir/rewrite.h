#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace ingot {

// A node about to be copied into the new graph.
struct Site {
  const Node& node;
  const Values& operands;                              // In the new graph.
  const std::unordered_set<Value, ValueHash>& shared;  // Values of the new graph that have several users.

  bool is(ScalarOp op) const { return Value{&node}.is(op); }
};

// Returns what replaces the node, or no value to keep it.
using Rule = std::function<Value(const Site&)>;

// Returns what replaces a loop's results, or nothing to keep it. The arguments are in the new graph.
using LoopRule = std::function<Values(const Values& initial, const Region& body)>;

// While one lives, it lists this thread's rewrites and lets only the first so many happen, so that a wrong
// result can be bisected.
class RewriteLog {
 public:
  explicit RewriteLog(size_t limit);
  ~RewriteLog();
  RewriteLog(const RewriteLog&) = delete;
  RewriteLog& operator=(const RewriteLog&) = delete;

  static bool allows_another();
  static void note(const Node& node);

  std::string_view pass;
  std::vector<std::string> entries;

 private:
  size_t limit_;
  RewriteLog* outer_;
};

// Copies what the outputs and Checks of a graph need through a Builder, offering each node but control flow
// to the rule.
Graph rewrite(const Graph& graph, const Rule& rule, const LoopRule& loop_rule = {});

// Drops nodes, loop variables, branch results and state that no output or check depends on.
Graph remove_dead_code(const Graph& graph);

using CheckFilter = std::function<bool(const Node&)>;

// A copy of the graph whose outputs are the given values of its body. It has the Checks that the filter
// accepts, or with no filter all of them.
Graph with_outputs(const Graph& graph, const Values& outputs, const CheckFilter& keeps = {});

}  // namespace ingot
