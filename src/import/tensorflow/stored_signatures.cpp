#include "import/tensorflow/stored_signatures.h"

#include "import/protobuf_file.h"
#include "import/tensorflow/decode.h"
#include "tensorflow/tensorflow.pb.h"

namespace ingot::tensorflow {
namespace {

using SignatureEntries = google::protobuf::RepeatedPtrField<proto::SignatureDef::Entry>;

std::map<std::string, StoredTensor> stored_tensors(const SignatureEntries& entries) {
  std::map<std::string, StoredTensor> tensors;
  for (const auto& entry : entries) {
    const auto& info = entry.value();
    tensors[entry.key()] = {info.name(), proto::DataType_Name(info.dtype()),
                            decode_shape(info.tensor_shape())};
  }
  return tensors;
}

void store_tensors(const std::map<std::string, StoredTensor>& tensors, SignatureEntries& entries) {
  for (const auto& [key, tensor] : tensors) {
    auto& entry = *entries.Add();
    entry.set_key(key);
    auto& info = *entry.mutable_value();
    info.set_name(tensor.tensor);
    proto::DataType type{};
    proto::DataType_Parse(tensor.type, &type);
    info.set_dtype(type);
    info.mutable_tensor_shape()->set_unknown_rank(!tensor.shape);
    for (const DeclaredAxis& axis : tensor.shape.value_or(std::vector<DeclaredAxis>{}))
      info.mutable_tensor_shape()->add_dim()->set_size(axis.size.value_or(-1));
  }
}

}  // namespace

std::vector<StoredGraph> read_stored_graphs(const std::filesystem::path& file) {
  proto::SavedModel model;
  read_message(file, "a SavedModel", model);
  std::vector<StoredGraph> graphs;
  for (const proto::MetaGraphDef& stored : model.meta_graphs()) {
    StoredGraph& graph = graphs.emplace_back();
    graph.tags.assign(stored.meta_info_def().tags().begin(), stored.meta_info_def().tags().end());
    for (const auto& entry : stored.signature_def()) {
      graph.signatures[entry.key()] = {stored_tensors(entry.value().inputs()),
                                       stored_tensors(entry.value().outputs()), entry.value().method_name()};
    }
    for (const proto::NodeDef& node : stored.graph_def().node()) graph.ops.insert(node.op());
    for (const proto::FunctionDef& function : stored.graph_def().library().function()) {
      for (const proto::NodeDef& node : function.node_def()) graph.ops.insert(node.op());
    }
  }
  return graphs;
}

// The fields that our schema lacks pass through a binary message untouched.
std::string with_signatures(const std::filesystem::path& file, int graph,
                            const std::map<std::string, StoredSignature>& signatures) {
  require(!looks_like_text(file_head(file)),
          "{} is in text form; only a binary SavedModel can be given new signatures", file.string());
  proto::SavedModel model;
  read_message(file, "a SavedModel", model);
  auto& graphs = *model.mutable_meta_graphs();
  graphs.SwapElements(0, graph);
  graphs.DeleteSubrange(1, graphs.size() - 1);
  // tf.saved_model.load would take the signatures from the object graph, and without one it takes these.
  require(graphs[0].has_saver_def() || !graphs[0].has_object_graph_def(),
          "static signatures need the model's saver; save it again without experimental_skip_saver");
  graphs[0].clear_object_graph_def();
  graphs[0].clear_signature_def();
  for (const auto& [key, signature] : signatures) {
    auto& entry = *graphs[0].add_signature_def();
    entry.set_key(key);
    store_tensors(signature.inputs, *entry.mutable_value()->mutable_inputs());
    store_tensors(signature.outputs, *entry.mutable_value()->mutable_outputs());
    entry.mutable_value()->set_method_name(signature.method);
  }
  return model.SerializeAsString();
}

}  // namespace ingot::tensorflow
