#pragma once

#include "import/kit/faults.h"
#include "import/onnx/decode.h"
#include "import/onnx/quantized.h"
#include "import/onnx/random_state.h"
#include "import/onnx/schedule.h"

namespace ingot::onnx {

class Interpreter;

// The names of one graph or function body while it is lowered.
struct Scope {
  Interpreter& interpreter;
  int64_t opset;
  std::string place;  // The function or subgraph, as obstacles name it.
  const Scope* outer = nullptr;
  int depth = 0;
  std::map<std::string, const proto::Attribute*> attributes;  // Of the function call that it is in.
  std::unordered_map<std::string, Datum> names;
  std::string calls;  // Tells the names in one call of a function from those in another.

  // Null if the name is not defined.
  const Datum* find(const std::string& name) const;
  // The attribute, or the one of the call that it refers to. Null if the call leaves that out.
  const proto::Attribute* resolve(const proto::Attribute& attribute) const;
};

Culprit culprit_of(const proto::Node& node, const Scope& scope);

// The version of the standard domain among these, if it is there.
std::optional<int64_t> standard_opset(const google::protobuf::RepeatedPtrField<proto::OpSet>& imports);

// Lowers a model's graphs and functions into the current Builder. What fails gives Poison.
class Interpreter {
 public:
  Interpreter(const proto::Model& model, TensorReader& reader);

  // Names that the scope already has are not computed again.
  Data run_graph(const proto::Graph& graph, Scope& scope, const Names& outputs);
  Data run_subgraph(const proto::Graph& graph, const Scope& around, const Data& arguments);

  // At least as many as will draw random numbers, with a function's nodes counted for each call.
  int64_t count_random_nodes(const Nodes& nodes, int depth = 0);

  TensorReader& tensors;
  RandomState random;
  std::unordered_map<Value, Dequantized, ValueHash> dequantized;
  NodePath callers;  // Of the functions that are being lowered.
  FaultLog<Datum> faults;
  std::map<std::string, int> op_counts;
  std::optional<Outline> outline;

 private:
  void define_initializers(const proto::Graph& graph, const Schedule& plan, Scope& scope);
  Data run_nodes(const Schedule& plan, Scope& scope, const Names& outputs);
  Data run_node(const proto::Node& node, const Scope& scope, const Schedule& plan);
  Data run_function(const proto::Function& function, const proto::Node& node, const Scope& caller,
                    const Data& arguments, const std::vector<bool>& wanted);
  Poison survey_subgraphs(const proto::Node& node, const Scope& scope, Poison poison);

  std::map<std::tuple<std::string, std::string, std::string>, const proto::Function*> functions_;
  std::unordered_set<const proto::Function*> running_;
  std::unordered_set<const proto::Node*> counted_;
  std::unordered_map<const proto::Function*, int64_t> random_nodes_;
  int64_t nodes_run_ = 0;
  int loop_depth_ = 0;
};

}  // namespace ingot::onnx
