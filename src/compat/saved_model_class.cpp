#include "compat/saved_model_class.h"

#include "compat/text.h"
#include "import/tensorflow/model.h"
#include "passes/passes.h"
#include "support/installation.h"
#include "support/shell.h"

namespace ingot::compat {
namespace {

const std::string kBatchAxis = "batch";

bool takes_batch(const Graph& graph, int64_t batch) {
  const std::vector<Dim> axes = graph.axes();
  return !axes.empty() && axes[0].least() <= batch && batch <= axes[0].most() &&
         std::ranges::all_of(graph.conditions, [&](const Condition& condition) {
           return condition.slack.evaluate({{kBatchAxis, batch}}) >= 0;
         });
}

}  // namespace

std::string key_for_batch(const std::string& key, int64_t batch) {
  std::string plain = to_lower(key);
  std::ranges::replace_if(plain, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return fmt::format("{}_bs{}", plain, batch);
}

SavedModelSignature::SavedModelSignature(const std::filesystem::path& folder, const std::string& key,
                                         const AotFlags& flags)
    : options_{.signature = key, .tags = split_at(flags.tag_set, ",")}, target_(flags.target) {
  require(std::filesystem::is_directory(folder), "{} is not the folder of a SavedModel", folder.string());
  model_ = tensorflow::open(folder, flags.checkpoint);
  Words keys;
  for (const Signature& signature : model_->signatures(options_)) {
    keys.push_back(signature.key);
    if (signature.key == key) signature_ = signature;
  }
  require(std::ranges::count(keys, key) > 0, "the model has no signature '{}'; it has {}", key,
          fmt::join(keys, ", "));
  options_.feeds_every_variable = to_lower(flags.variables) == "all";
  for (const std::string& name : options_.feeds_every_variable ? Words{} : split_at(flags.variables, ","))
    options_.variables.push_back({name});
}

Imported SavedModelSignature::import_with(const std::function<DeclaredAxis(size_t)>& unknown_axis) const {
  ImportOptions options = options_;
  options.as_xla = true;
  for (const TensorDeclaration& input : signature_.inputs) {
    require(input.shape.has_value(), "the rank of input '{}' is unknown; export the model with its shape",
            input.name);
    std::vector<DeclaredAxis>& shape = *options.feeds.emplace_back(Feed{input.name, input.shape}).shape;
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i].size ? shape[i] : unknown_axis(i);
  }
  return import_model(*model_, options);
}

CompiledClass SavedModelSignature::compile(const Names& names) const {
  const auto refuse = [&](size_t) -> DeclaredAxis {
    fail(
        "the signature '{}' has inputs of unknown size, and the class needs fixed ones; "
        "cmsml_compile_tf_graph fixes them, and `ingot compile` leaves them open",
        signature_.key);
  };
  return compile_imported(import_with(refuse), {{0, names}})[0];
}

// With the batch axis left open, one compile serves all sizes, which so give the same bits.
std::map<int64_t, CompiledClass> SavedModelSignature::compile(const std::map<int64_t, Names>& batches) const {
  std::map<int64_t, CompiledClass> classes;
  for (const auto& entry : batches) {
    const int64_t batch = entry.first;
    if (classes.contains(batch)) continue;
    bool serves_others = true;
    Imported imported = import_with([&](size_t position) {
      serves_others &= position == 0;
      return position == 0 ? DeclaredAxis{{}, kBatchAxis} : DeclaredAxis{batch};
    });
    std::map<int64_t, Names> served{entry};
    if (!imported.graph || !takes_batch(*imported.graph, batch)) {
      imported = import_with([&](size_t) { return DeclaredAxis{batch}; });
    } else if (serves_others) {
      std::ranges::copy_if(batches, std::inserter(served, served.end()),
                           [&](const auto& other) { return takes_batch(*imported.graph, other.first); });
    }
    auto size = served.begin();
    for (CompiledClass& compiled : compile_imported(std::move(imported), served))
      classes.emplace(size++->first, std::move(compiled));
  }
  return classes;
}

std::vector<CompiledClass> SavedModelSignature::compile_imported(
    Imported imported, const std::map<int64_t, Names>& batches) const {
  const std::vector<FedVariable> variables = imported.variables;
  Graph graph = graph_or_error(std::move(imported));
  XlaClass common{.variables = variable_slots(graph, variables)};
  for (Slot& variable : common.variables) variable.name = "param_" + variable.name;
  for (int port = 0; port < std::ssize(signature_.outputs); ++port)
    common.fetches.push_back({"fetch_" + replace_all(graph.output_names[port], "/", "_"), port});

  const std::vector<bool> used = inputs_in_use(remove_dead_code(graph));
  const auto inputs = static_cast<int>(used.size() - variables.size());
  for (int port = 0; port < inputs; ++port) {
    if (!used[port])
      fmt::print(stderr, "ingot: warning: no output depends on the input '{}', so the class leaves it out\n",
                 input_name(graph.inputs()[port]));
  }
  std::vector<XlaClass> layouts;
  for (const auto& [batch, names] : batches) {
    XlaClass& layout = layouts.emplace_back(common);
    layout.cpp_class = names.cpp_class;
    layout.entry = with_underscores(fmt::format("_xla_{}_{}", names.prefix, names.cpp_class));
    layout.sizes = {{kBatchAxis, batch}};
    std::multimap<std::string, int> ports;
    for (int port = 0; port < inputs; ++port) {
      const std::string& key = input_name(graph.inputs()[port]);
      if (used[port]) ports.emplace(batch ? key_for_batch(key, batch) : key, port);
    }
    for (const auto& [key, port] : ports)
      layout.feeds.push_back({"feed_" + replace_all(key, "/", "_"), port});
  }
  return compile_classes(std::move(graph), std::move(layouts), target_);
}

void stage_class(const CompiledClass& compiled, const StagedFiles& files, const std::filesystem::path& stem,
                 const std::filesystem::path& library_folder) {
  files.write(stem.string() + ".h", compiled.header);
  files.write(stem.string() + ".o", compiled.object.bytes());
  files.write(stem.string() + "_metadata.o", compiled.empty_object.bytes());
  files.write(stem.string() + "_makefile.inc",
              fmt::format("\nINC = -I{}\nLIB = -L{}\nCXXFLAGS = -D_GLIBCXX_USE_CXX11_ABI=1\n",
                          quoted_for_shell(installation_folder() / "lib/ingot/include"),
                          quoted_for_shell(library_folder)));
}

std::vector<std::filesystem::path> files_for_batches(const std::filesystem::path& folder,
                                                     const std::string& pattern) {
  std::vector<std::filesystem::path> files;
  const size_t place = pattern.find("{}");
  if (!std::filesystem::is_directory(folder)) return files;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (place >= name.size()) continue;
    const std::string size = name.substr(place, name.find_first_not_of("0123456789", place) - place);
    for (const char* ending : {".h", ".o", "_metadata.o", "_makefile.inc"}) {
      if (!size.empty() && name == replace_all(pattern, "{}", size) + ending) files.push_back(file);
    }
  }
  return files;
}

}  // namespace ingot::compat
