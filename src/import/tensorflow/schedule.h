#pragma once

#include <set>

#include "import/tensorflow/source.h"

namespace ingot::tensorflow {

// A TF1 loop: the nodes between its Enter and Exit nodes.
struct Frame {
  struct Variable {
    int merge;
    int enter, next_iteration;  // The Merge's inputs.
  };
  std::vector<int> enters;
  std::vector<Variable> variables;
  int condition = -1;  // Its LoopCond.
};

// Orders the nodes of a function that some roots need. A TF1 loop counts as one step, which any of its Exit
// nodes takes, and its inside is ordered separately.
class Schedule {
 public:
  // Nothing behind a fed edge is needed.
  Schedule(const Function& function, const std::vector<int>& roots, std::set<Edge> fed);

  // Each node comes after those it reads. `inside` is the loop that holds the roots, if any.
  std::vector<int> order(const std::vector<int>& roots, const Frame* inside = nullptr) const;

  bool needs(int node) const { return needed_[node]; }
  // The loop that an Exit node leaves, and the variable that it gives.
  std::pair<const Frame*, size_t> exit_of(int node) const;
  // Whether it is the Switch between a loop's body and its Exit.
  bool is_loop_switch(const SourceNode& node) const;

 private:
  std::vector<int> sources_of(const SourceNode& node) const;
  void find_frames();

  const Function& function_;
  std::set<Edge> fed_;
  std::vector<bool> needed_;
  std::map<std::string, Frame> frames_;
  std::map<int, std::pair<Frame*, size_t>> variable_by_merge_;
};

// Whether the node's op is this one, or its variant for TF1's references.
bool is_op(const SourceNode& node, std::string_view op);

}  // namespace ingot::tensorflow
