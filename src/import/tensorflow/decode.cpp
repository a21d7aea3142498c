#include "import/tensorflow/decode.h"

#include "import/bulk_fields.h"
#include "import/protobuf_file.h"
#include "import/tensorflow/op_table.h"
#include "tensorflow/tensorflow.pb.h"

// Decoding takes the weights out of the messages one by one, so that the model is never held twice.
namespace ingot::tensorflow {
namespace {

// The types of TF1's variables are the plain ones plus 100.
ElementType decode_type(int code) { return {code % 100}; }

Tensor decode_values(const ModelFile& file, const proto::Tensor& tensor, DType dtype, bool complex,
                     int64_t count) {
  using Stored = proto::Tensor;
  const DType raw = dtype == DType::Bool ? DType::U8 : dtype;
  if (const auto content = BulkField::of(file, tensor, Stored::kTensorContentFieldNumber))
    return content->as_bytes(raw, {count}).cast(dtype);
  if (!tensor.tensor_content().empty())
    return Tensor::from_bytes(raw, {count}, tensor.tensor_content()).cast(dtype);
  const auto from = [&](const auto& list, int number) {
    const Tensor values = listed_elements(file, tensor, list, number, is_half(dtype) ? DType::U16 : dtype);
    return values.view({std::min(values.size(), count)}, {1}, 0).reinterpreted(dtype);
  };
  switch (dtype) {
    case DType::F32:
      return complex ? from(tensor.scomplex_val(), Stored::kScomplexValFieldNumber)
                     : from(tensor.float_val(), Stored::kFloatValFieldNumber);
    case DType::F64:
      return complex ? from(tensor.dcomplex_val(), Stored::kDcomplexValFieldNumber)
                     : from(tensor.double_val(), Stored::kDoubleValFieldNumber);
    case DType::F16:
    case DType::BF16: return from(tensor.half_val(), Stored::kHalfValFieldNumber);
    case DType::I64: return from(tensor.int64_val(), Stored::kInt64ValFieldNumber);
    case DType::U32: return from(tensor.uint32_val(), Stored::kUint32ValFieldNumber);
    case DType::U64: return from(tensor.uint64_val(), Stored::kUint64ValFieldNumber);
    case DType::Bool: return from(tensor.bool_val(), Stored::kBoolValFieldNumber);
    default: return from(tensor.int_val(), Stored::kIntValFieldNumber);
  }
}

Literal decode_literal(const ModelFile& file, const proto::Tensor& tensor) {
  Literal literal{.type = decode_type(tensor.dtype())};
  try {
    for (const auto& dim : tensor.tensor_shape().dim()) {
      require(dim.size() >= 0, "a constant has an axis of size {}", dim.size());
      literal.shape.push_back(dim.size());
    }
    const int64_t count = product(literal.shape);
    require(count <= limits::kTensorElements, "a constant of shape {} is over the limit of 2^40 elements",
            shape_of(literal.shape));
    if (const auto dtype = literal.type.real())
      literal.values = decode_values(file, tensor, *dtype, false, count);
    if (const auto dtype = literal.type.complex_part())
      literal.values = decode_values(file, tensor, *dtype, true, 2 * count);
    literal.strings.assign(tensor.string_val().begin(), tensor.string_val().end());
  } catch (const Error& error) {
    literal.defect = error.what();
  }
  return literal;
}

AttributeValue decode_value(const proto::AttrValue& value) {
  if (value.has_i()) return value.i();
  if (value.has_b()) return int64_t{value.b()};
  if (value.has_f()) return double{value.f()};
  if (value.has_s()) return value.s();
  if (value.has_func()) return value.func().name();
  if (value.has_type() || value.has_shape() || value.has_tensor()) return {};
  const proto::AttrValue::List& list = value.list();
  if (list.type_size() + list.shape_size() > 0) return {};
  if (list.f_size() > 0) return std::vector<double>(list.f().begin(), list.f().end());
  std::vector<std::string> texts(list.s().begin(), list.s().end());
  for (const auto& function : list.func()) texts.push_back(function.name());
  if (!texts.empty()) return texts;
  return joined(Extents(list.i().begin(), list.i().end()), list.b());
}

Attribute decode_attribute(const ModelFile& file, proto::AttrValue& value) {
  Attribute attribute{decode_value(value)};
  for (const int type : value.list().type()) attribute.types.push_back(decode_type(type));
  for (const auto& shape : value.list().shape()) attribute.shapes.push_back(decode_shape(shape));
  if (value.has_type()) attribute.types = {decode_type(value.type())};
  if (value.has_shape()) attribute.shapes = {decode_shape(value.shape())};
  if (value.has_tensor()) attribute.tensor = std::make_shared<Literal>(decode_literal(file, value.tensor()));
  value.clear_value();
  return attribute;
}

using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

class FunctionDecoder {
 public:
  explicit FunctionDecoder(Function& function) : function_(function) {}

  void add(SourceNode node) {
    require(function_.node_by_name.emplace(node.name, function_.nodes.size()).second,
            "the model is damaged: two nodes are called '{}'", node.name);
    function_.nodes.push_back(std::move(node));
  }

  void add_all(const ModelFile& file, NodeDefs& definitions) {
    size_t position = function_.nodes.size();
    for (proto::NodeDef& definition : definitions) {
      SourceNode node{.name = definition.name(), .op = definition.op()};
      for (auto& entry : *definition.mutable_attr()) {
        if (!entry.key().starts_with('_') || entry.key() == "_output_shapes")
          node.attributes[entry.key()] = decode_attribute(file, *entry.mutable_value());
      }
      add(std::move(node));
    }
    for (const proto::NodeDef& definition : definitions) {
      SourceNode& node = function_.nodes[position++];
      for (const std::string& input : definition.input()) {
        input.starts_with('^') ? node.controls.push_back(edge(input.substr(1)).node)
                               : node.inputs.push_back(edge(input));
      }
    }
  }

  // Inside functions an edge is spelt node:output_name:position.
  Edge edge(const std::string& text) {
    const size_t first = text.find(':');
    const size_t last = text.rfind(':');
    const std::optional<Edge> found =
        function_.find(first == last ? text : text.substr(0, first) + text.substr(last));
    if (!found) fail("the model is truncated or damaged: it reads '{}', which does not exist", text);
    if (first == last) return *found;
    SourceNode& producer = function_.nodes[found->node];
    const std::string name = text.substr(first + 1, last - first - 1);
    const std::optional<int> start = first_output_named(producer, name);
    if (!start && output_names_.emplace(found->node, name).first->second != name)
      producer.outputs_ambiguous = true;
    return {found->node, start.value_or(0) + std::min(found->output, INT32_MAX / 2)};
  }

 private:
  Function& function_;
  std::map<int, std::string> output_names_;
};

Function decode_function(const ModelFile& file, proto::FunctionDef& definition) {
  Function function{.name = definition.signature().name(),
                    .arguments = definition.signature().input_arg_size()};
  FunctionDecoder decoder(function);
  for (const auto& argument : definition.signature().input_arg()) {
    decoder.add({.name = argument.name(),
                 .op = std::string(Function::kArgumentOp),
                 .attributes = {{"T", {.types = {decode_type(argument.type())}}}}});
  }
  decoder.add_all(file, *definition.mutable_node_def());
  std::map<std::string, std::string> results;
  for (const auto& result : definition.ret()) results[result.key()] = result.value();
  for (const auto& result : definition.signature().output_arg())
    function.results.push_back(decoder.edge(results[result.name()]));
  for (const auto& effect : definition.control_ret())
    function.effects.push_back(decoder.edge(effect.value()).node);
  std::ranges::sort(function.effects);
  return function;
}

MetaGraph decode_graph(const ModelFile& file, proto::GraphDef& definition) {
  MetaGraph graph;
  FunctionDecoder(graph.main).add_all(file, *definition.mutable_node());
  for (proto::FunctionDef& function : *definition.mutable_library()->mutable_function())
    graph.library[function.signature().name()] = decode_function(file, function);

  // Early versions wrote an unknown shape as an empty one.
  constexpr int kFirstWithScalarPlaceholders = 22;
  if (definition.versions().producer() >= kFirstWithScalarPlaceholders) return graph;
  for (SourceNode& node : graph.main.nodes) {
    const Attribute* shape = node.op == "Placeholder" ? node.find("shape") : nullptr;
    const auto is_scalar = [](const DeclaredShape& axes) { return axes && axes->empty(); };
    if (shape && std::ranges::all_of(shape->shapes, is_scalar)) node.attributes.erase("shape");
  }
  return graph;
}

// A sparse or ragged tensor is its parts.
void add_tensor(const std::string& key, const proto::SignatureDef::TensorInfo& info,
                std::map<std::string, SignatureTensor>& tensors) {
  const DeclaredShape shape = info.has_tensor_shape() ? decode_shape(info.tensor_shape()) : std::nullopt;
  if (info.has_coo_sparse()) {
    const DeclaredAxis entries{{}, key + "_entries"};
    const DeclaredAxis rank{shape ? std::optional<int64_t>(shape->size()) : std::nullopt,
                            shape ? "" : key + "_rank"};
    tensors[key + "/indices"] = {
        info.coo_sparse().indices_tensor_name(), {ElementType::kInt64}, std::vector{entries, rank}};
    tensors[key + "/values"] = {info.coo_sparse().values_tensor_name(), decode_type(info.dtype()),
                                std::vector{entries}};
    tensors[key + "/dense_shape"] = {
        info.coo_sparse().dense_shape_tensor_name(), {ElementType::kInt64}, std::vector{rank}};
  } else if (info.has_composite_tensor()) {
    for (int i = 0; const auto& component : info.composite_tensor().components())
      add_tensor(fmt::format("{}/{}", key, i++), component, tensors);
  } else {
    tensors[key] = {info.name(), decode_type(info.dtype()), shape};
  }
}

std::map<std::string, SignatureTensor> decode_tensors(
    const google::protobuf::RepeatedPtrField<proto::SignatureDef::Entry>& entries) {
  std::map<std::string, SignatureTensor> tensors;
  for (const auto& entry : entries) add_tensor(entry.key(), entry.value(), tensors);
  return tensors;
}

MetaGraph decode_meta_graph(const ModelFile& file, proto::MetaGraphDef& definition) {
  MetaGraph graph = decode_graph(file, *definition.mutable_graph_def());
  graph.tags.assign(definition.meta_info_def().tags().begin(), definition.meta_info_def().tags().end());
  graph.restore_op = definition.saver_def().restore_op_name();
  if (graph.restore_op.empty()) graph.objects.reset(definition.release_object_graph_def());
  for (const auto& entry : definition.signature_def()) {
    const SignatureDef signature{decode_tensors(entry.value().inputs()),
                                 decode_tensors(entry.value().outputs())};
    if (entry.key() == "__saved_model_init_op") {
      for (const auto& [key, output] : signature.outputs) graph.init_ops.push_back(output.tensor);
    } else if (entry.key() != "__saved_model_train_op") {
      graph.signatures[entry.key()] = signature;
    }
  }
  for (const auto& asset : definition.asset_file_def())
    graph.asset_names[asset.tensor_info().name()] = {.type = {ElementType::kString},
                                                     .strings = {asset.filename()}};
  for (const auto& entry : definition.collection_def()) {
    if (entry.key() != "saved_model_main_op" && entry.key() != "legacy_init_op") continue;
    for (const std::string& name : entry.value().node_list().value()) graph.init_ops.push_back(name);
  }
  return graph;
}

}  // namespace

DeclaredShape decode_shape(const proto::TensorShape& shape) {
  if (shape.unknown_rank()) return std::nullopt;
  std::vector<DeclaredAxis> axes;
  for (const auto& dim : shape.dim())
    axes.push_back({dim.size() < 0 ? std::nullopt : std::optional(dim.size()), dim.name()});
  return axes;
}

std::vector<MetaGraph> read_saved_model(const std::filesystem::path& file) {
  proto::SavedModel model;
  const auto opened = read_message(file, "a SavedModel", model);
  require(model.meta_graphs_size() > 0, "{} holds no graph: it is truncated, or is not a SavedModel",
          file.string());
  std::vector<MetaGraph> graphs;
  for (proto::MetaGraphDef& graph : *model.mutable_meta_graphs())
    graphs.push_back(decode_meta_graph(*opened, graph));
  return graphs;
}

MetaGraph read_graph_def(const std::filesystem::path& file) {
  proto::GraphDef graph;
  const auto opened = read_message(file, "a GraphDef", graph);
  require(graph.node_size() > 0, "{} holds no nodes: it is not a model in a format that Ingot reads",
          file.string());
  return decode_graph(*opened, graph);
}

}  // namespace ingot::tensorflow
