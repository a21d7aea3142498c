#include <set>

#include "compat/flags.h"
#include "import/tensorflow/compile_config.h"

namespace ingot::compat {
namespace {

using tensorflow::CompileConfig;

ImportOptions import_options_for(const CompileConfig& config) {
  ImportOptions options{.as_xla = true};
  for (const CompileConfig::Entry& feed : config.feeds) {
    options.feeds.push_back({feed.tensor(), std::vector<DeclaredAxis>{}, feed.dtype});
    for (const int64_t size : feed.shape) options.feeds.back().shape->push_back({size});
  }
  for (const CompileConfig::Entry& fetch : config.fetches) {
    if (std::ranges::count(options.fetches, fetch.tensor()) == 0) options.fetches.push_back(fetch.tensor());
  }
  for (const CompileConfig::Entry& variable : config.variables) {
    options.variables.push_back({variable.node});
    if (variable.dtype) options.variables.back().type = Type{*variable.dtype, shape_of(variable.shape)};
  }
  return options;
}

CompiledClass compile_config(const Model& model, const CompileConfig& config, XlaClass layout,
                             const ClassTarget& target) {
  Imported imported = import_model(model, import_options_for(config));
  const std::vector<FedVariable> variables = imported.variables;
  Graph graph = graph_or_error(std::move(imported));
  const Values inputs = graph.inputs();
  if (inputs.size() > config.feeds.size() + variables.size())
    fail("the fetches need '{}', which the config does not feed", input_name(inputs[config.feeds.size()]));
  for (int port = 0; port < std::ssize(config.feeds); ++port) {
    const CompileConfig::Entry& feed = config.feeds[port];
    const DType dtype = inputs.at(port).dtype();
    require(feed.dtype.value_or(dtype) == dtype, "the config feeds '{}' as {}, but the graph has {}",
            feed.tensor(), feed.dtype.value_or(dtype), dtype);
    layout.feeds.push_back({feed.name, port});
  }
  for (const CompileConfig::Entry& fetch : config.fetches) {
    const auto port = std::ranges::find(graph.output_names, fetch.tensor()) - graph.output_names.begin();
    layout.fetches.push_back({fetch.name, static_cast<int>(port)});
  }
  layout.variables = variable_slots(graph, variables);
  for (size_t i = 0; i < variables.size(); ++i) {
    const CompileConfig::Entry& variable = config.variables[i];
    require(!variable.readonly || !variables[i].written,
            "the variable '{}' is readonly, but the graph writes it", variable.node);
    layout.variables[i].readonly = variable.readonly;
    if (!variable.name.empty()) layout.variables[i].name = variable.name;
  }
  return compile_class(std::move(graph), std::move(layout), target);
}

}  // namespace

int tfcompile(const Words& arguments) {
  Flags flags("Compiles a frozen GraphDef into a C++ class.", "tfcompile");
  std::string graph;
  std::string config_file;
  std::string header = "out.h";
  std::string object = "out_model.o";
  std::string metadata = "out_helper.o";
  std::string constants;
  std::string session_module;
  bool dumps_fetches = false;
  XlaClass layout{.entry = "entry", .has_name_tables = false};
  ClassTarget target;
  flags.add_option("--graph", graph, "The GraphDef");
  flags.add_option("--config", config_file, "The tf2xla.Config")->required();
  flags.add_option("--cpp_class", layout.cpp_class, "Such as ns::Name");
  flags.add_option("--entry_point", layout.entry, "Must differ between the models of a program")
      ->capture_default_str();
  flags.add_option("--target_triple", target.triple, "Default: this machine's");
  flags.add_option("--target_cpu", target.processor, "Default: every level, with the same bits on each");
  flags.add_option("--target_features", target.features, "Changes to --target_cpu, such as +avx2");
  flags.add_option("--out_header", header)->capture_default_str();
  flags.add_option("--out_function_object", object)->capture_default_str();
  flags.add_option("--out_metadata_object", metadata, "An empty object")->capture_default_str();
  flags.add_option("--out_constant_buffers_object", constants, "An empty object");
  flags.add_option("--out_session_module", session_module, "An empty file");
  flags.add_flag("--gen_name_to_index", layout.has_name_tables, "Make HasNameIndices() true");
  flags.add_flag("--dump_fetch_nodes", dumps_fetches, "Print the fetched nodes, and stop");
  flags.ignore({"gen_program_shape", "debug_info", "debug_info_path_begin_marker", "mlir_components",
                "experimental_quantize", "sanitize_dataflow", "sanitize_abilists_dataflow",
                "use_xla_nanort_runtime"});
  Words own = arguments;
  std::erase_if(own, [](const std::string& word) { return word.starts_with("--xla_"); });
  if (const auto status = flags.read(own, 1)) return *status;

  const CompileConfig config = tensorflow::read_compile_config(config_file);
  if (dumps_fetches) {
    std::set<std::string> nodes;
    for (const CompileConfig::Entry& fetch : config.fetches) nodes.insert(fetch.node);
    fmt::print("{}", fmt::join(nodes, ","));
    return 0;
  }
  require(!graph.empty() && !layout.cpp_class.empty(), "give --graph and --cpp_class");
  const CompiledClass compiled = compile_config(*open_model(graph), config, layout, target);
  write_together({{header, compiled.header},
                  {object, compiled.object.bytes()},
                  {metadata, compiled.empty_object.bytes()},
                  {constants, compiled.empty_object.bytes()},
                  {session_module, ""}});
  return 0;
}

}  // namespace ingot::compat
