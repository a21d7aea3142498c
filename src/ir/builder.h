#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace ingot {

// Builds a Graph, folding constants and sizes and merging equal nodes as it goes, so that an importer can
// read a shape the moment it is computed. While a Builder lives, the functions of ops.h add to it.
class Builder {
 public:
  Builder();
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  static Builder& current();

  Value add(const Primitive& primitive, const Values& operands);
  // An input, or a variable if it has no name.
  Value add_parameter(const Type& type, const std::string& input_name = "");

  // Builds a region without using it. Values made inside must not be used outside.
  Region build_region(const std::vector<Type>& parameters, const std::function<Values(const Values&)>& body);
  Values add_if(Value condition, Region if_true, Region if_false);
  Values add_loop(const Values& carried, Region body);

  // Records that sizes are valid only where `slack` is not negative.
  void add_condition(const Dim& slack);
  const std::vector<Dim>& conditions() const { return conditions_; }
  // Records that the model only works if two sizes, not known to be equal, are.
  void add_equation(const Dim& a, const Dim& b) { equations_.emplace_back(a, b); }
  const std::vector<std::pair<Dim, Dim>>& equations() const { return equations_; }

  // Names the source of the nodes added from now on.
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  Graph finish(Values parameters, Values results, std::vector<std::string> output_names,
               std::vector<Variable> variables = {});

 private:
  struct Scope {
    Region region;
    std::unordered_map<std::string, Value> known;
  };

  const Node& append(Scope& scope, Node node);
  Values append_control(Node node);

  Graph graph_;
  std::deque<Scope> scopes_;
  std::vector<std::pair<Dim, Dim>> equations_;
  std::vector<Dim> conditions_;
  std::string origin_;
  Builder* outer_;
};

}  // namespace ingot
