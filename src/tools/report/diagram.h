#pragma once

#include <set>

#include "tools/profile.h"

namespace ingot::report {

// A node of the model, or a run of them.
struct Box {
  std::string name, op;
  bool is_input = false;
  int node_count = 1;
  std::set<int> sources;
  std::vector<int> obstacles;
  int kernel = -1;          // The slowest that does its arithmetic.
  double microseconds = 0;  // Of the kernels whose chief layer it is.
};

// The nodes that depend on an input and do something, and those with an obstacle. Past `most` of them, runs
// of nodes share a box.
std::vector<Box> make_diagram(const Outline& outline, const std::vector<Obstacle>& obstacles,
                              const std::vector<KernelProfile>& kernels, size_t most);

}  // namespace ingot::report
