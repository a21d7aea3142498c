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

Imported SavedModelSignature::import_for(std::optional<int64_t> batch) const {
  if (!batch) {
    return import_with([&](size_t) -> DeclaredAxis {
      fail(
          "the signature '{}' has inputs of unknown size, and the class needs fixed ones; "
          "cmsml_compile_tf_graph fixes "
          "them, and `ingot compile` leaves them open",
          signature_.key);
    });
  }
  // With the batch axis left open, all sizes have the same code and weights, and so give the same bits.
  Imported open = import_with(
      [&](size_t position) { return position == 0 ? DeclaredAxis{{}, kBatchAxis} : DeclaredAxis{batch}; });
  if (open.graph && takes_batch(*open.graph, *batch)) return open;
  return import_with([&](size_t) { return DeclaredAxis{batch}; });
}

CompiledClass SavedModelSignature::compile(const std::string& prefix, const std::string& cpp_class,
                                           std::optional<int64_t> batch) const {
  Imported imported = import_for(batch);
  const std::vector<FedVariable> variables = imported.variables;
  Graph graph = graph_or_error(std::move(imported));
  XlaClass layout{.cpp_class = cpp_class,
                  .entry = with_underscores(fmt::format("_xla_{}_{}", prefix, cpp_class)),
                  .variables = variable_slots(graph, variables),
                  .sizes = {{kBatchAxis, batch.value_or(0)}}};
  for (Slot& variable : layout.variables) variable.name = "param_" + variable.name;

  const std::vector<bool> used = inputs_in_use(remove_dead_code(graph));
  std::multimap<std::string, int> ports;
  for (int port = 0; port < std::ssize(used) - std::ssize(variables); ++port) {
    const std::string& key = input_name(graph.inputs()[port]);
    if (used[port]) {
      ports.emplace(batch ? key_for_batch(key, *batch) : key, port);
    } else {
      fmt::print(stderr, "ingot: warning: no output depends on the input '{}', so the class leaves it out\n",
                 key);
    }
  }
  for (const auto& [key, port] : ports) layout.feeds.push_back({"feed_" + replace_all(key, "/", "_"), port});
  for (int port = 0; port < std::ssize(signature_.outputs); ++port)
    layout.fetches.push_back({"fetch_" + replace_all(graph.output_names[port], "/", "_"), port});
  return compile_class(std::move(graph), std::move(layout), target_);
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
