// The new SavedModel keeps the graph as it is. Only its signatures are new: they name the same tensors, with
// fixed shapes.
#include <set>

#include "compat/flags.h"
#include "compat/stored_graph.h"
#include "compat/text.h"
#include "import/tensorflow/model.h"
#include "support/parse_number.h"

namespace ingot::compat {
namespace {

namespace fs = std::filesystem;
using tensorflow::StoredSignature;

std::string for_batch(const std::string& pattern, int64_t batch) {
  return replace_all(replace_all(pattern, "{0}", "{}"), "{}", std::to_string(batch));
}

// Importing is what tells the shapes of the outputs. A model that does not compile keeps those it declares.
StoredSignature with_fixed_shapes(const StoredSignature& open, const Model& model, ImportOptions options,
                                  int64_t batch) {
  StoredSignature fixed{{}, open.outputs, open.method};
  for (auto [key, input] : open.inputs) {
    require(input.shape && !input.tensor.empty(), "input '{}' is not a dense tensor of known rank", key);
    for (DeclaredAxis& axis : *input.shape) axis.size = axis.size.value_or(batch);
    options.feeds.push_back({key, input.shape});
    require(fixed.inputs.emplace(key_for_batch(key, batch), input).second,
            "two inputs would both be called '{}'", key_for_batch(key, batch));
  }
  const std::optional<Graph> graph = import_model(model, options).graph;
  for (size_t i = 0; graph && i < graph->output_names.size(); ++i) {
    std::vector<DeclaredAxis>& shape = fixed.outputs.at(graph->output_names[i]).shape.emplace();
    for (const Dim& size : graph->body.results[i].shape()) shape.push_back({size.value()});
  }
  return fixed;
}

void stage_static_model(const fs::path& file, const std::string& tag_set, const std::string& key,
                        const std::string& key_pattern, const std::set<int64_t>& batches,
                        const StagedFiles& files) {
  const std::vector<tensorflow::StoredGraph> graphs = tensorflow::read_stored_graphs(file);
  const int graph = graph_tagged(graphs, tag_set);
  const StoredSignature& open = signature_in(graphs[graph], key);
  const std::unique_ptr<Model> model = tensorflow::open(file);
  std::map<std::string, StoredSignature> signatures = graphs[graph].signatures;
  std::erase_if(signatures, [](const auto& entry) { return entry.first != "__saved_model_init_op"; });
  for (const int64_t batch : batches) {
    signatures[for_batch(key_pattern, batch)] =
        with_fixed_shapes(open, *model, {.signature = key, .tags = graphs[graph].tags}, batch);
  }
  files.write("saved_model.pb", tensorflow::with_signatures(file, graph, signatures));
  for (const char* folder : {"variables", "assets"}) {
    if (fs::exists(file.parent_path() / folder)) files.copy(file.parent_path() / folder, folder);
  }
}

}  // namespace

int cmsml_compile_tf_graph(const Words& arguments) {
  Flags flags("Writes a SavedModel with a static signature for each batch size, and compiles those.",
              "cmsml_compile_tf_graph");
  std::string model;
  std::string output;
  std::string sizes = "1";
  std::string key = "serving_default";
  std::string key_pattern;
  std::string additional;
  std::pair<std::string, std::string> names;
  flags.add_option("model_path", model, "The SavedModel")->required();
  flags.add_option("output_path", output, "The new one")->required();
  flags.add_option("-b,--batch-sizes", sizes, "Separated by commas")->capture_default_str();
  flags.add_option("--input-serving-key", key)->capture_default_str();
  flags.add_option("--output-serving-key", key_pattern, "Default: the input key, and _bs{}");
  flags.add_option("-c,--compile", names, "The files' stem and the class, with {} for the batch size")
      ->type_name("PREFIX CLASS");
  flags.add_option("-f,--additional-flags", additional, "Flags of saved_model_cli aot_compile_cpu");
  std::set<int64_t> batches;
  flags.callback([&] {
    for (const std::string& size : split_at(sizes, ",")) {
      if (!parse_number<int32_t>(size))
        throw CLI::ValidationError("--batch-sizes", "'" + size + "' is not a size");
      batches.insert(*parse_number<int32_t>(size));
    }
  });
  if (const auto status = flags.read(arguments)) return *status;
  require(!batches.empty() && *batches.begin() > 0, "batch sizes must be positive");
  const bool compiles = flags.count("--compile") > 0;
  if (key_pattern.empty()) key_pattern = key + "_bs{}";
  for (const std::string& pattern :
       compiles ? Words{key_pattern, names.first, names.second} : Words{key_pattern}) {
    require(batches.size() == 1 || for_batch(pattern, 1) != pattern, "'{}' needs a {{}} for the batch size",
            pattern);
  }

  const AotFlags aot = parse_aot_flags(additional);
  const fs::path file = tensorflow::find_saved_model(expand_variables(model));
  const fs::path folder = fs::absolute(expand_variables(output)).lexically_normal();
  require(!fs::exists(folder) || !fs::equivalent(folder, file.parent_path()),
          "the new model would overwrite the old");
  const StagedFiles files(folder);
  stage_static_model(file, aot.tag_set, key, key_pattern, batches, files);
  std::string report = fmt::format("saved model at '{}'\n", folder.string());
  if (compiles) {
    const SavedModelSignature signature(file.parent_path(), key, aot);
    std::map<int64_t, SavedModelSignature::Names> classes;
    for (const int64_t batch : batches) {
      const fs::path prefix = fs::path(for_batch(names.first, batch)).lexically_normal();
      require(prefix.is_relative() && !prefix.string().starts_with(".."),
              "the prefix must lie within the folder aot");
      classes[batch] = {prefix, for_batch(names.second, batch)};
    }
    for (const auto& [batch, compiled] : signature.compile(classes)) {
      const fs::path prefix = classes[batch].prefix;
      stage_class(compiled, files, "aot" / prefix, prefix.parent_path());
      report += fmt::format("compiling for batch size {}\n", batch);
    }
  }
  files.commit([&] {
    const fs::path pattern = folder / "aot" / fs::path(names.first).lexically_normal();
    return compiles ? files_for_batches(pattern.parent_path(), pattern.filename()) : std::vector<fs::path>{};
  });
  fmt::print("{}", report);
  return 0;
}

}  // namespace ingot::compat
