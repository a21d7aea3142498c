#include "compat/flags.h"
#include "compat/stored_graph.h"
#include "import/tensorflow/model.h"

namespace ingot::compat {
namespace {

using tensorflow::StoredGraph;

// Scripts parse what `show` prints, so its lines are TensorFlow's.
void show_signature(const tensorflow::StoredSignature& signature, std::string_view indent) {
  for (const auto& [side, tensors] : {std::pair("input", signature.inputs), {"output", signature.outputs}}) {
    fmt::print("{}The given SavedModel SignatureDef contains the following {}(s):\n", indent, side);
    for (const auto& [key, tensor] : tensors) {
      std::vector<int64_t> sizes;
      for (const DeclaredAxis& axis : tensor.shape.value_or(std::vector<DeclaredAxis>{}))
        sizes.push_back(axis.size.value_or(-1));
      fmt::print(
          "{0}  {1}s['{2}'] tensor_info:\n{0}      dtype: {3}\n{0}      shape: {4}\n{0}      name: {5}\n",
          indent, side, key, tensor.type,
          tensor.shape ? fmt::format("({})", fmt::join(sizes, ", ")) : "unknown_rank", tensor.tensor);
    }
  }
  fmt::print("{}Method name is: {}\n", indent, signature.method);
}

void show_ops(const StoredGraph& graph) {
  fmt::print("The MetaGraph with tag set ['{}'] contains the following ops: {{'{}'}}\n",
             fmt::join(graph.tags, "', '"), fmt::join(graph.ops, "', '"));
}

struct ShowFlags {
  bool all = false, list_ops = false;
  std::optional<std::string> tag_set, signature;
};

void show_graphs(std::vector<StoredGraph> graphs, const ShowFlags& wanted) {
  std::ranges::sort(graphs, {}, &StoredGraph::tags);
  if (wanted.all) {
    for (const StoredGraph& graph : graphs) {
      fmt::print("\nMetaGraphDef with tag-set: '{}' contains the following SignatureDefs:\n",
                 fmt::join(graph.tags, ", "));
      for (const auto& [key, signature] : graph.signatures) {
        fmt::print("\nsignature_def['{}']:\n", key);
        show_signature(signature, "  ");
      }
      show_ops(graph);
    }
    return;
  }
  if (!wanted.tag_set) {
    fmt::print("The given SavedModel contains the following tag-sets:\n");
    for (const StoredGraph& graph : graphs)
      fmt::print("'{}'\n", fmt::join(std::set(graph.tags.begin(), graph.tags.end()), ", "));
    return;
  }
  const StoredGraph& graph = graphs[graph_tagged(graphs, *wanted.tag_set)];
  if (wanted.list_ops) show_ops(graph);
  if (wanted.signature) return show_signature(signature_in(graph, *wanted.signature), "");
  fmt::print("The given SavedModel MetaGraphDef contains SignatureDefs with the following keys:\n");
  for (const auto& [key, signature] : graph.signatures) fmt::print("SignatureDef key: \"{}\"\n", key);
}

}  // namespace

int saved_model_cli(const Words& arguments) {
  Flags flags("Shows a SavedModel, or compiles one into a C++ class.", "saved_model_cli");
  std::string command;
  std::string folder;
  std::string prefix;
  std::string cpp_class;
  std::string key = "serving_default";
  AotFlags aot;
  ShowFlags show;
  flags.add_option("COMMAND", command)->required()->check(CLI::IsMember({"aot_compile_cpu", "show"}));
  flags.add_option("--dir", folder, "The SavedModel")->required();
  flags.add_option("--output_prefix", prefix, "The path of the files to write, without their endings");
  flags.add_option("--cpp_class", cpp_class, "Such as ns::Name");
  flags.add_option("--signature_def_key", key, "The signature to compile")->capture_default_str();
  flags.add_aot_flags(aot);
  flags.add_flag("--all", show.all, "Show every signature");
  flags.add_flag("--list_ops", show.list_ops, "Show the graph's ops");
  flags.add_option("--signature_def", show.signature, "The signature to show");
  flags.ignore({"inputs", "input_exprs", "input_examples", "outdir", "overwrite", "tf_debug", "worker",
                "init_tpu", "use_tfrt", "op_denylist", "output_dir", "max_workspace_size_bytes",
                "precision_mode", "minimum_segment_size", "convert_tf1_model"});
  flags.callback([&] {
    if (command != "show" && (prefix.empty() || cpp_class.empty()))
      throw CLI::RequiredError(prefix.empty() ? "--output_prefix" : "--cpp_class");
  });
  if (const auto status = flags.read(arguments)) return *status;

  if (command == "show") {
    if (flags.count("--tag_set") > 0) show.tag_set = aot.tag_set;
    show_graphs(tensorflow::read_stored_graphs(tensorflow::find_saved_model(folder)), show);
    return 0;
  }
  const CompiledClass compiled =
      SavedModelSignature(folder, key, aot).compile(SavedModelSignature::Names{prefix, cpp_class});
  const std::filesystem::path stem = prefix;
  const StagedFiles files(stem.parent_path());
  stage_class(compiled, files, stem.filename(), stem.parent_path());
  files.commit();
  return 0;
}

}  // namespace ingot::compat
