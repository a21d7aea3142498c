// Each kernel in a small recurrent step waits for the one before. Two independent loops, such as the
// directions of a bidirectional layer, fill each other's waits if their steps take turns.
#include <unordered_map>
#include <unordered_set>

#include "ir/counted_loop.h"
#include "ir/rewrite.h"
#include "passes/costs.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// Merged loops must keep all their weights in the first-level cache.
constexpr double kMostMergedWeightBytes = 28 << 10;
// Bounds the search for a partner, which keeps the pass linear.
constexpr size_t kMostNodesBetweenLoops = 400;

struct Mergeable {
  Dim count;
  double weight_bytes = 0;
};

std::optional<Mergeable> as_mergeable(const Node& node) {
  if (!node.as<Loop>()) return std::nullopt;
  const Region& body = node.regions[0];
  const auto counted = as_counted(node.operands, body);
  if (!counted || counted->step() != 1 || node.types[1].dtype != DType::I64) return std::nullopt;
  Mergeable loop{counted->count};
  for (const Node* inner : body.nodes) {
    if (!inner->regions.empty()) return std::nullopt;
    for (const Value operand : inner->as<Contract>() ? inner->operands : Values{})
      loop.weight_bytes += operand.as<Constant>() ? typical_bytes(operand) : 0;
  }
  return loop.weight_bytes > 0 ? std::optional(loop) : std::nullopt;
}

// Edits a graph in place. Node ids are then out of order until the graph is copied.
class LoopMerger {
 public:
  explicit LoopMerger(Graph& graph) : graph_(graph) {}

  bool run() {
    std::vector<const Node*>& nodes = graph_.body.nodes;
    for (size_t i = 0; i < nodes.size(); ++i) {
      redirect(*nodes[i]);
      if (const auto loop = as_mergeable(*nodes[i])) {
        if (RewriteLog::allows_another() && merge_with_later(i, *loop)) --i;
      }
    }
    redirect(graph_.body.results);
    return !moved_.empty();
  }

 private:
  void redirect(Values& values) const {
    for (Value& value : values) {
      while (moved_.contains(value)) value = moved_.at(value);
    }
  }

  void redirect(const Node& node) {
    Node& edited = graph_.nodes[node.id];
    redirect(edited.operands);
    for (Region& region : edited.regions) {
      for (const Node* inner : region.nodes) redirect(*inner);
      redirect(region.results);
    }
  }

  static bool reads_any(const Node& node, const std::unordered_set<const Node*>& nodes) {
    return std::ranges::any_of(values_read_by(node), [&](Value value) { return nodes.contains(value.node); });
  }

  bool merge_with_later(size_t first, const Mergeable& loop) {
    std::vector<const Node*>& nodes = graph_.body.nodes;
    std::unordered_set<const Node*> waiting{nodes[first]};
    for (size_t i = first + 1; i < std::min(nodes.size(), first + kMostNodesBetweenLoops); ++i) {
      redirect(*nodes[i]);
      if (reads_any(*nodes[i], waiting)) {
        waiting.insert(nodes[i]);
        continue;
      }
      const auto other = as_mergeable(*nodes[i]);
      if (!other || other->count != loop.count ||
          loop.weight_bytes + other->weight_bytes > kMostMergedWeightBytes)
        continue;
      RewriteLog::note(*nodes[first]);
      absorb(graph_.nodes[nodes[first]->id], *nodes[i]);
      // What the second loop needs goes ahead of the merged one.
      std::array<std::vector<const Node*>, 2> groups;
      for (const Node* node : part(nodes, first, i)) groups[waiting.contains(node) ? 1 : 0].push_back(node);
      std::ranges::copy(joined(groups[0], groups[1]), nodes.begin() + static_cast<ptrdiff_t>(first));
      nodes.erase(nodes.begin() + static_cast<ptrdiff_t>(i));
      return true;
    }
    return false;
  }

  // Both loops start with a condition and a counter, which they come to share.
  void absorb(Node& loop, const Node& other) {
    Region& body = loop.regions[0];
    const Region& second = other.regions[0];
    for (int i = 0; i < std::ssize(other.types); ++i) {
      moved_[{&other, i}] = {&loop, i < 2 ? i : static_cast<int>(loop.types.size()) + i - 2};
      if (i < 2) moved_[second.parameters[i]] = body.parameters[i];
    }
    loop.operands = joined(loop.operands, part(other.operands, 2));
    loop.types = types_of(loop.operands);
    body.parameters = joined(body.parameters, part(second.parameters, 2));
    body.results = joined(body.results, part(second.results, 2));
    body.nodes = joined(body.nodes, second.nodes);
    redirect(loop);
    interleave(body);
  }

  // Orders the nodes by their distance from the step's start, so that neighbours are independent.
  static void interleave(Region& body) {
    std::unordered_map<const Node*, int> depths;
    for (const Node* node : body.nodes) {
      int depth = 0;
      for (const Value operand : node->operands) depth = std::max(depth, depths[operand.node] + 1);
      depths[node] = depth;
    }
    std::ranges::sort(body.nodes, {}, [&](const Node* node) { return std::pair(depths.at(node), node->id); });
  }

  Graph& graph_;
  std::unordered_map<Value, Value, ValueHash> moved_;
};

}  // namespace

Graph merge_loops(const Graph& graph) {
  Graph copy = remove_dead_code(graph);
  // It orders nodes by their operands, and knows nothing of the axes that they need.
  return !has_measures(copy.body) && LoopMerger(copy).run() ? remove_dead_code(copy) : std::move(copy);
}

}  // namespace ingot
