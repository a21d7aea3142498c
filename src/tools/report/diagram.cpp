#include "tools/report/diagram.h"

namespace ingot::report {
namespace {

using Role = Outline::Node::Role;
using Edges = std::vector<std::vector<int>>;

Edges readers_of(const std::vector<Outline::Node>& nodes) {
  std::multimap<std::string_view, int> writers;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    for (const std::string& key : nodes[i].writes) writers.emplace(key, i);
  }
  Edges readers(nodes.size());
  for (int i = 0; i < std::ssize(nodes); ++i) {
    for (const std::string& key : nodes[i].reads) {
      for (auto [writer, end] = writers.equal_range(key); writer != end; ++writer)
        readers[writer->second].push_back(i);
    }
  }
  return readers;
}

// What the pending nodes lead to, themselves included, without going past those that `stops`.
std::set<int> reached_from(std::vector<int> pending, const Edges& readers,
                           const std::function<bool(int)>& stops) {
  std::set<int> reached;
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    if (reached.insert(node).second && !stops(node))
      pending.insert(pending.end(), readers[node].begin(), readers[node].end());
  }
  return reached;
}

void add_kernels(std::vector<Box>& boxes, const std::multimap<std::string_view, int>& by_origin,
                 const std::vector<KernelProfile>& kernels) {
  for (int i = 0; i < std::ssize(kernels); ++i) {
    const KernelProfile& kernel = kernels[i];
    // Calls of one function may share their origins.
    const auto copies = static_cast<double>(by_origin.count(kernel.layer));
    for (auto [entry, end] = by_origin.equal_range(kernel.layer); entry != end; ++entry)
      boxes[entry->second].microseconds += kernel.microseconds / copies;
    for (const std::string& origin : joined(kernel.fused, std::vector{kernel.layer})) {
      for (auto [entry, end] = by_origin.equal_range(origin); entry != end; ++entry) {
        int& slowest = boxes[entry->second].kernel;
        if (slowest < 0 || kernels[slowest].microseconds < kernel.microseconds) slowest = i;
      }
    }
  }
}

// A run is named after its slowest node. Obstacles keep boxes of their own, as far as there is room.
std::vector<Box> joined_in_runs(const std::vector<Box>& boxes, size_t most) {
  const auto length = static_cast<int>((boxes.size() + most - 1) / most);
  std::vector<Box> runs;
  std::vector<int> run_of;
  bool is_open = false;
  size_t set_apart = 0;
  double slowest = 0;
  for (const Box& box : boxes) {
    const bool stands_alone = (box.is_input || !box.obstacles.empty()) && ++set_apart <= most;
    if (stands_alone || !is_open || runs.back().node_count == length) {
      runs.push_back(box);
      runs.back().sources.clear();
      slowest = box.microseconds;
    } else {
      Box& run = runs.back();
      if (box.microseconds > slowest) {
        std::tie(run.name, run.op, run.kernel, slowest) =
            std::tie(box.name, box.op, box.kernel, box.microseconds);
      }
      ++run.node_count;
      run.microseconds += box.microseconds;
      run.obstacles = joined(run.obstacles, box.obstacles);
    }
    is_open = !stands_alone;
    run_of.push_back(static_cast<int>(runs.size()) - 1);
  }
  for (size_t i = 0; i < boxes.size(); ++i) {
    for (const int source : boxes[i].sources) {
      if (run_of[source] != run_of[i]) runs[run_of[i]].sources.insert(run_of[source]);
    }
  }
  return runs;
}

}  // namespace

std::vector<Box> make_diagram(const Outline& outline, const std::vector<Obstacle>& obstacles,
                              const std::vector<KernelProfile>& kernels, size_t most) {
  const std::vector<Outline::Node>& nodes = outline.nodes();
  std::map<std::pair<std::string, std::string>, std::vector<int>> obstacles_at;
  for (int i = 0; i < std::ssize(obstacles); ++i) {
    if (!obstacles[i].node.empty()) obstacles_at[{obstacles[i].node, obstacles[i].function}].push_back(i);
  }
  const auto obstacles_of = [&](int node) {
    const auto found = obstacles_at.find({nodes[node].name, nodes[node].function});
    return found == obstacles_at.end() ? std::vector<int>() : found->second;
  };
  std::vector<int> starts;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    if (nodes[i].role == Role::Input || !obstacles_of(i).empty()) starts.push_back(i);
  }

  const Edges readers = readers_of(nodes);
  std::vector<Box> boxes;
  std::map<int, int> box_of;
  std::multimap<std::string_view, int> by_origin;
  for (const int i : reached_from(starts, readers, [](int) { return false; })) {
    const Outline::Node& node = nodes[i];
    if (node.role == Role::PassesOn && obstacles_of(i).empty()) continue;
    by_origin.emplace(node.origin, box_of[i] = static_cast<int>(boxes.size()));
    boxes.push_back({.name = node.origin.empty() ? node.name : node.origin,
                     .op = node.op,
                     .is_input = node.role == Role::Input,
                     .obstacles = obstacles_of(i)});
  }
  const auto is_shown = [&](int node) { return box_of.contains(node); };
  for (const auto& [node, box] : box_of) {
    obstacles_at.erase({nodes[node].name, nodes[node].function});
    for (const int reader : reached_from(readers[node], readers, is_shown)) {
      if (is_shown(reader)) boxes[box_of.at(reader)].sources.insert(box);
    }
  }
  // These lie at something other than an op, such as a stored tensor.
  for (const auto& [place, own] : obstacles_at)
    boxes.push_back({.name = place.first, .op = obstacles[own[0]].op, .obstacles = own});
  add_kernels(boxes, by_origin, kernels);
  return boxes.size() > most ? joined_in_runs(boxes, most) : boxes;
}

}  // namespace ingot::report
