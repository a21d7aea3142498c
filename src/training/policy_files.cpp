#include "training/policy_files.h"

#include "mlgo/request.h"
#include "mlgo/tensor_spec.h"
#include "tensorflow/tensorflow.pb.h"
#include "tflite_generated.h"

namespace ingot::training {
namespace {

namespace proto = tensorflow::proto;
namespace lite = tflite::schema;

struct ElementType {
  proto::DataType tensorflow;
  lite::TensorType tflite;
};
constexpr ElementType kBool{proto::DT_BOOL, lite::TensorType::BOOL};
constexpr ElementType kInt32{proto::DT_INT32, lite::TensorType::INT32};
constexpr ElementType kInt64{proto::DT_INT64, lite::TensorType::INT64};

enum class Op { Input, Constant, Concat, Cast, Gather, Greater, Add, Sum };

// All values are vectors.
struct Value {
  Op op;
  ElementType type;
  int32_t size;
  std::vector<int32_t> operands;
  std::string name, constant;
};

// Walks down all the trees at once. The last value is the decision.
std::vector<Value> graph_of(const mlgo::Forest& forest) {
  std::vector<Value> graph;
  const auto add = [&](Op op, ElementType type, size_t size, const std::vector<int32_t>& operands) {
    graph.push_back(
        {op, type, static_cast<int32_t>(size), operands, "value_" + std::to_string(graph.size())});
    return static_cast<int32_t>(graph.size() - 1);
  };
  const auto constant = [&](const std::vector<int32_t>& numbers) {
    const int32_t value = add(Op::Constant, kInt32, numbers.size(), {});
    graph.back().constant.assign(reinterpret_cast<const char*>(numbers.data()),
                                 numbers.size() * sizeof(int32_t));
    return value;
  };
  const auto column = [&](int32_t mlgo::Forest::Node::* field) {
    std::vector<int32_t> numbers;
    for (const auto& node : forest.nodes) numbers.push_back(node.*field);
    return constant(numbers);
  };
  std::vector<int32_t> inputs;
  for (const char* feature : mlgo::kFeatures) {
    inputs.push_back(add(Op::Input, kInt64, 1, {}));
    graph.back().name = mlgo::PolicyFiles().feed_prefix + feature;
  }
  const int32_t row = add(Op::Cast, kInt32, inputs.size(), {add(Op::Concat, kInt64, inputs.size(), inputs)});
  const int32_t features = column(&mlgo::Forest::Node::feature);
  const int32_t thresholds = column(&mlgo::Forest::Node::threshold);
  const int32_t children = column(&mlgo::Forest::Node::child);

  // A child comes after its parent.
  std::vector<int> depths(forest.nodes.size());
  for (size_t i = 0; i < depths.size(); ++i) {
    if (const size_t child = forest.nodes[i].child; child != i)
      depths[child] = depths[child + 1] = depths[i] + 1;
  }
  const size_t trees = forest.roots.size();
  const auto gather = [&](int32_t table, int32_t indices) {
    return add(Op::Gather, kInt32, trees, {table, indices});
  };
  int32_t nodes = constant(forest.roots);
  for (int level = std::ranges::max(depths); level > 0; --level) {
    const int32_t is_above =
        add(Op::Greater, kBool, trees, {gather(row, gather(features, nodes)), gather(thresholds, nodes)});
    nodes = add(Op::Add, kInt32, trees, {gather(children, nodes), add(Op::Cast, kInt32, trees, {is_above})});
  }
  const int32_t zero = constant({0});
  const int32_t score = add(Op::Sum, kInt32, 1, {gather(column(&mlgo::Forest::Node::value), nodes), zero});
  add(Op::Cast, kInt64, 1, {add(Op::Greater, kBool, 1, {score, zero})});
  graph.back().name = mlgo::kInliner.decision;
  return graph;
}

std::string key_of(const Value& input) { return input.name.substr(mlgo::PolicyFiles().feed_prefix.size()); }

proto::AttrValue& attribute(proto::NodeDef& node, const std::string& key) {
  proto::NodeDef::Attr& entry = *node.add_attr();
  entry.set_key(key);
  return *entry.mutable_value();
}

proto::Tensor& make_constant(proto::NodeDef& node, const std::string& bytes) {
  node.set_op("Const");
  attribute(node, "dtype").set_type(proto::DT_INT32);
  proto::Tensor& tensor = *attribute(node, "value").mutable_tensor();
  tensor.set_dtype(proto::DT_INT32);
  tensor.set_tensor_content(bytes);
  tensor.mutable_tensor_shape();
  return tensor;
}

void describe_node(const std::vector<Value>& graph, const Value& value, proto::NodeDef& node) {
  node.set_name(value.name);
  for (const int32_t operand : value.operands) node.add_input(graph[operand].name);
  const auto set = [&](const char* op, std::initializer_list<std::pair<const char*, ElementType>> types) {
    node.set_op(op);
    for (const auto& [key, type] : types) attribute(node, key).set_type(type.tensorflow);
  };
  switch (value.op) {
    case Op::Input:
      set("Placeholder", {{"dtype", value.type}});
      return attribute(node, "shape").mutable_shape()->add_dim()->set_size(value.size);
    case Op::Constant:
      return make_constant(node, value.constant).mutable_tensor_shape()->add_dim()->set_size(value.size);
    case Op::Concat:
      set("ConcatV2", {{"T", value.type}, {"Tidx", kInt32}});
      attribute(node, "N").set_i(std::ssize(value.operands));
      return node.add_input("axis");
    case Op::Cast: return set("Cast", {{"SrcT", graph[value.operands[0]].type}, {"DstT", value.type}});
    case Op::Gather:
      set("GatherV2", {{"Tparams", kInt32}, {"Tindices", kInt32}, {"Taxis", kInt32}});
      return node.add_input("axis");
    case Op::Greater: return set("Greater", {{"T", kInt32}});
    case Op::Add: return set("AddV2", {{"T", kInt32}});
    case Op::Sum:
      set("Sum", {{"T", kInt32}, {"Tidx", kInt32}});
      return attribute(node, "keep_dims").set_b(true);
  }
}

std::string saved_model_of(const std::vector<Value>& graph) {
  constexpr int kTensorFlow215 = 1645;
  proto::SavedModel model;
  model.set_saved_model_schema_version(1);
  proto::MetaGraphDef& meta = *model.add_meta_graphs();
  meta.mutable_meta_info_def()->add_tags("serve");
  meta.mutable_graph_def()->mutable_versions()->set_producer(kTensorFlow215);
  proto::NodeDef& axis = *meta.mutable_graph_def()->add_node();
  axis.set_name("axis");
  make_constant(axis, std::string(sizeof(int32_t), 0));
  for (const Value& value : graph) describe_node(graph, value, *meta.mutable_graph_def()->add_node());

  auto& signature = *meta.add_signature_def();
  signature.set_key("action");
  signature.mutable_value()->set_method_name("tensorflow/serving/predict");
  const auto describe_port = [](proto::SignatureDef::Entry& entry, const std::string& key,
                                const Value& value) {
    entry.set_key(key);
    entry.mutable_value()->set_name(value.name + ":0");
    entry.mutable_value()->set_dtype(value.type.tensorflow);
    entry.mutable_value()->mutable_tensor_shape()->add_dim()->set_size(value.size);
  };
  for (const Value& value : graph) {
    if (value.op == Op::Input) describe_port(*signature.mutable_value()->add_inputs(), key_of(value), value);
  }
  describe_port(*signature.mutable_value()->add_outputs(), graph.back().name, graph.back());
  return model.SerializeAsString();
}

struct LiteOp {
  lite::Builtin code;
  lite::Options kind = lite::Options::NONE;
  flatbuffers::Offset<void> options;
};

std::optional<LiteOp> lite_op(Op op, flatbuffers::FlatBufferBuilder& file) {
  using lite::Builtin;
  using lite::Options;
  switch (op) {
    case Op::Input:
    case Op::Constant: break;
    case Op::Concat:
      return {{Builtin::CONCATENATION, Options::ConcatenationOptions,
               lite::CreateConcatenationOptions(file).Union()}};
    case Op::Cast: return {{Builtin::CAST}};
    case Op::Gather:
      return {{Builtin::GATHER, Options::GatherOptions, lite::CreateGatherOptions(file).Union()}};
    case Op::Greater: return {{Builtin::GREATER}};
    case Op::Add: return {{Builtin::ADD, Options::AddOptions, lite::CreateAddOptions(file).Union()}};
    case Op::Sum:
      return {{Builtin::SUM, Options::ReducerOptions, lite::CreateReducerOptions(file, true).Union()}};
  }
  return {};
}

std::string tflite_model_of(const std::vector<Value>& graph) {
  constexpr uint32_t kSchemaVersion = 3;
  flatbuffers::FlatBufferBuilder file;
  std::vector buffers{lite::CreateBuffer(file)};
  std::vector<flatbuffers::Offset<lite::Tensor>> tensors;
  std::vector<flatbuffers::Offset<lite::OperatorCode>> codes;
  std::vector<flatbuffers::Offset<lite::Operator>> operators;
  std::vector<flatbuffers::Offset<lite::NamedTensor>> named_inputs;
  std::vector<int32_t> inputs;
  std::vector<int32_t> result;
  for (const Value& value : graph) {
    result = {static_cast<int32_t>(tensors.size())};
    if (value.op == Op::Constant) {
      const std::vector<uint8_t> bytes(value.constant.begin(), value.constant.end());
      buffers.push_back(lite::CreateBufferDirect(file, &bytes));
    } else if (const auto op = lite_op(value.op, file)) {
      operators.push_back(
          lite::CreateOperatorDirect(file, codes.size(), &value.operands, &result, op->kind, op->options));
      codes.push_back(lite::CreateOperatorCode(file, static_cast<int8_t>(op->code), 0, op->code));
    } else {
      inputs.push_back(result[0]);
      named_inputs.push_back(lite::CreateNamedTensorDirect(file, key_of(value).c_str(), result[0]));
    }
    const std::vector<int32_t> shape{value.size};
    tensors.push_back(lite::CreateTensorDirect(file, &shape, value.type.tflite,
                                               value.op == Op::Constant ? buffers.size() - 1 : 0,
                                               (value.name + ":0").c_str()));
  }
  const std::vector named_outputs{lite::CreateNamedTensorDirect(file, graph.back().name.c_str(), result[0])};
  const std::vector subgraphs{
      lite::CreateSubgraphDirect(file, &tensors, &inputs, &result, &operators, "main")};
  const std::vector signatures{lite::CreateSignatureDirect(file, &named_inputs, &named_outputs, "action")};
  lite::FinishModelBuffer(
      file, lite::CreateModelDirect(file, kSchemaVersion, &codes, &subgraphs, &buffers, &signatures));
  return {reinterpret_cast<const char*>(file.GetBufferPointer()), file.GetSize()};
}

}  // namespace

std::map<std::string, std::string> policy_files(const mlgo::Forest& forest) {
  const std::vector<Value> graph = graph_of(forest);
  const std::string& decision = graph.back().name;
  const nlohmann::json output{{"logging_name", decision},
                              {"tensor_spec", mlgo::TensorSpec{decision, "int64_t", 0, {1}}}};
  return {{"saved_model.pb", saved_model_of(graph)},
          {"model.tflite", tflite_model_of(graph)},
          {"output_spec.json", nlohmann::json::array({output}).dump() + "\n"}};
}

}  // namespace ingot::training
