#include "import/tensorflow/schedule.h"

namespace ingot::tensorflow {

bool is_op(const SourceNode& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && std::string_view(node.op).substr(3) == op);
}

Schedule::Schedule(const Function& function, const std::vector<int>& roots, std::set<Edge> fed)
    : function_(function), fed_(std::move(fed)), needed_(function.nodes.size()) {
  std::vector<int> pending = roots;
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    if (needed_[node]) continue;
    needed_[node] = true;
    for (const int source : sources_of(function.nodes[node])) pending.push_back(source);
  }
  find_frames();
}

std::vector<int> Schedule::sources_of(const SourceNode& node) const {
  std::vector<int> sources;
  for (const int control : node.controls) {
    if (!fed_.contains({control, 0})) sources.push_back(control);
  }
  for (const Edge& input : node.inputs) {
    if (!fed_.contains(input)) sources.push_back(input.node);
  }
  return sources;
}

void Schedule::find_frames() {
  const std::vector<SourceNode>& nodes = function_.nodes;
  const auto frame_of = [&](const SourceNode& enter) -> Frame& {
    const std::string name = enter.text("frame_name");
    require(!name.empty() && enter.inputs.size() == 1, "the Enter node '{}' is malformed", enter.name);
    return frames_[name];
  };
  for (int i = 0; i < std::ssize(nodes); ++i) {
    if (!needed_[i]) continue;
    if (is_op(nodes[i], "Enter")) frame_of(nodes[i]).enters.push_back(i);
    if (!is_op(nodes[i], "Merge") || nodes[i].inputs.size() != 2) continue;
    Frame::Variable variable{i, nodes[i].inputs[0].node, nodes[i].inputs[1].node};
    if (is_op(nodes[variable.next_iteration], "Enter")) std::swap(variable.enter, variable.next_iteration);
    if (!is_op(nodes[variable.enter], "Enter") || !is_op(nodes[variable.next_iteration], "NextIteration"))
      continue;
    Frame& frame = frame_of(nodes[variable.enter]);
    variable_by_merge_[i] = {&frame, frame.variables.size()};
    frame.variables.push_back(variable);
  }
  for (int i = 0; i < std::ssize(nodes); ++i) {
    if (needed_[i] && is_loop_switch(nodes[i]))
      variable_by_merge_.at(nodes[i].inputs[0].node).first->condition = nodes[i].inputs[1].node;
  }
}

bool Schedule::is_loop_switch(const SourceNode& node) const {
  return is_op(node, "Switch") && node.inputs.size() == 2 &&
         function_.nodes[node.inputs[1].node].op == "LoopCond" &&
         variable_by_merge_.contains(node.inputs[0].node);
}

std::pair<const Frame*, size_t> Schedule::exit_of(int node) const {
  const SourceNode& exit = function_.nodes[node];
  require(exit.inputs.size() == 1 && exit.inputs[0].output == 0 && needed_[exit.inputs[0].node] &&
              is_loop_switch(function_.nodes[exit.inputs[0].node]),
          "the loop that '{}' leaves is not of the form that tf.while_loop builds", exit.name);
  return variable_by_merge_.at(function_.nodes[exit.inputs[0].node].inputs[0].node);
}

std::vector<int> Schedule::order(const std::vector<int>& roots, const Frame* inside) const {
  enum class Mark : uint8_t { Open, Done };
  std::unordered_map<int, Mark> marks;
  if (inside) {
    for (const int enter : inside->enters) marks[enter] = Mark::Done;
    for (const Frame::Variable& variable : inside->variables) marks[variable.merge] = Mark::Done;
  }
  std::vector<int> ordered;
  // Each node is met twice: to push what it reads, and to be placed.
  std::vector<std::pair<int, bool>> pending;
  const auto push = [&](const std::vector<int>& nodes) {
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) pending.emplace_back(*node, false);
  };
  push(roots);
  while (!pending.empty()) {
    const auto [index, ready] = pending.back();
    pending.pop_back();
    const SourceNode& node = function_.nodes[index];
    if (ready) {
      marks[index] = Mark::Done;
      ordered.push_back(index);
    } else if (const auto [mark, fresh] = marks.emplace(index, Mark::Open); !fresh) {
      require(mark->second == Mark::Done, "the graph has a cycle through the node '{}'", node.name);
    } else {
      require(!variable_by_merge_.contains(index), "'{}' is read from outside the loop that it is in",
              node.name);
      pending.emplace_back(index, true);
      if (!is_loop_switch(node)) {
        push(is_op(node, "Exit") ? exit_of(index).first->enters : sources_of(node));
      } else {
        push({node.inputs[0].node});
      }
    }
  }
  return ordered;
}

}  // namespace ingot::tensorflow
