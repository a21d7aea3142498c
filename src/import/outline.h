#pragma once

#include <set>
#include <string>
#include <vector>

namespace ingot {

// The model's own nodes as an import meets them, with calls expanded. It is for showing, and exists even if
// the model has obstacles.
class Outline {
 public:
  // Names for tensors, which need only be unique.
  using Keys = std::vector<std::string>;

  struct Node {
    enum class Role { Computes, Input, PassesOn };
    std::string name, op, function;  // As in an Obstacle.
    std::string origin;              // As in the Graph.
    Keys reads, writes;
    Role role = Role::Computes;
  };

  // A node that is lowered again, as in a loop, is kept once.
  void add(Node node) {
    if (seen_.emplace(node.writes, node.reads).second) nodes_.push_back(std::move(node));
  }
  void add_input(const std::string& name, const std::string& key) {
    add({.name = name, .op = "input", .writes = {key}, .role = Node::Role::Input});
  }
  // For the arguments and results of calls.
  void link(Keys from, Keys to) {
    add({.reads = std::move(from), .writes = std::move(to), .role = Node::Role::PassesOn});
  }

  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  std::vector<Node> nodes_;
  std::set<std::pair<Keys, Keys>> seen_;
};

}  // namespace ingot
