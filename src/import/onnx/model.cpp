#include "import/onnx/model.h"

#include "import/inputs.h"
#include "import/onnx/interpreter.h"
#include "import/protobuf_file.h"
#include "ir/builder.h"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;

bool contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

class OnnxModel : public Model {
 public:
  explicit OnnxModel(const fs::path& file)
      : path_(file), tensors_(fs::absolute(file), read_message(file, "an ONNX model", model_)) {
    require(model_.has_graph(), "{} is truncated or damaged, or is not an ONNX model", file.string());
    for (const auto* values : {&graph().input(), &graph().output(), &graph().value_info()}) {
      for (const proto::ValueInfo& value : *values) {
        if (value.has_type()) declared_.emplace(value.name(), &value);
      }
    }
    for (const proto::Tensor& stored : graph().initializer()) initializers_.insert(stored.name());
  }

  std::string format() const override { return "onnx"; }
  std::vector<fs::path> files() const override {
    return joined(std::vector{path_}, tensors_.external_files());
  }

  std::vector<Signature> signatures(const ImportOptions& options) const override {
    Signature only;
    for (const std::string& name : input_names(options)) only.inputs.push_back(declaration(name));
    for (const std::string& name : output_names(options)) only.outputs.push_back(declaration(name));
    return {only};
  }

  Imported lower(const ImportOptions& options, InputDeclarer& inputs) const override {
    require(options.signature.empty() && options.tags.empty(), "an ONNX model has no signatures and no tags");
    const Names outputs = output_names(options);
    require(!outputs.empty(), "the model has no outputs; name one with --fetch");
    Interpreter interpreter(model_, tensors_);
    Scope scope = main_scope(interpreter);
    const Values parameters = declare_inputs(options, inputs, scope);
    if (options.outlines) {
      interpreter.outline.emplace();
      for (const std::string& name : input_names(options)) interpreter.outline->add_input(name, name);
    }
    // Few models draw random numbers, and the others must get no state. So the first draw starts the import
    // anew.
    try {
      return lower_graph(interpreter, scope, parameters, outputs);
    } catch (const RandomState::Missing&) {
      interpreter.random = RandomState(interpreter.count_random_nodes(graph().node()));
      return lower_graph(interpreter, scope, parameters, outputs);
    }
  }

 private:
  Imported lower_graph(Interpreter interpreter, const Scope& inputs, const Values& parameters,
                       const Names& outputs) const {
    Scope scope = main_scope(interpreter);
    scope.names = inputs.names;
    const RandomState& random = interpreter.random;
    const Values all_parameters = joined(parameters, tensors_in(random.appended_to({})));
    Data results = interpreter.run_graph(graph(), scope, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const auto message = fault_of_output(outputs[i], results[i]))
        results[i] = interpreter.faults.blame({}, Error(*message));
    }
    Imported imported{.obstacles = interpreter.faults.obstacles(results),
                      .ops = interpreter.op_counts,
                      .outline = std::move(interpreter.outline)};
    if (imported.obstacles.empty()) {
      imported.graph = Builder::current().finish(all_parameters, tensors_in(random.appended_to(results)),
                                                 outputs, random.variables());
      if (!parameters.empty()) imported.graph->feature_names = feature_names(parameters[0]);
    }
    return imported;
  }

  // ONNX has no place for the names of an input's columns, so they are in the metadata.
  Names feature_names(Value input) const {
    Names names;
    for (const auto& entry : model_.metadata_props()) {
      if (entry.key() == fmt::format("ingot.feature.{}", names.size())) names.push_back(entry.value());
    }
    const bool fits = graph().input_size() == 1 &&
                      input.as<Parameter>()->input_name == graph().input(0).name() && input.rank() == 2 &&
                      input.dim(1) == std::ssize(names);
    return fits ? names : Names();
  }

  const proto::Graph& graph() const { return model_.graph(); }

  Scope main_scope(Interpreter& interpreter) const {
    return {.interpreter = interpreter, .opset = standard_opset(model_.opset_import()).value_or(0)};
  }

  Names output_names(const ImportOptions& options) const {
    return options.fetches.empty() ? names_of(graph().output()) : options.fetches;
  }

  // The fed tensors, and then the graph's inputs. One with an initializer keeps that value unless told
  // otherwise, and one that a cut leaves unused is dropped.
  Names input_names(const ImportOptions& options) const {
    Names names;
    for (const Feed& feed : options.feeds) {
      require(!contains(names, feed.name), "--feed {} is given twice", feed.name);
      names.push_back(feed.name);
    }
    const Names listed = names_of(graph().input());
    const bool cut = !options.fetches.empty() ||
                     std::ranges::any_of(names, [&](const auto& name) { return !contains(listed, name); });
    const Schedule plan = cut ? schedule(graph().node(), output_names(options), names) : Schedule();
    for (const std::string& name : listed) {
      const bool needed = !initializers_.contains(name) && (!cut || plan.used.contains(name));
      if ((needed || options.consts.contains(name)) && !contains(names, name)) names.push_back(name);
    }
    return names;
  }

  TensorDeclaration declaration(const std::string& name) const {
    const auto found = declared_.find(name);
    return found == declared_.end() ? TensorDeclaration{name, "unknown", {}} : declaration_of(*found->second);
  }

  // Files seldom declare their inner tensors, so a trial import finds the type of one that is fed.
  TensorDeclaration inferred_declaration(const std::string& name) const {
    const Imported trial = import_model(*this, {.fetches = {name}});
    if (!trial.graph) {
      fail("--feed {}: the model's value_info lacks its type, which cannot be inferred either: {}", name,
           trial.obstacles.front().text());
    }
    const Value value = trial.graph->outputs()[0];
    return {name, std::string(name_of(value.dtype())), as_declared(value.shape())};
  }

  Values declare_inputs(const ImportOptions& options, InputDeclarer& inputs, Scope& scope) const {
    Values parameters;
    for (const std::string& name : input_names(options)) {
      const bool inferred =
          !declared_.contains(name) && std::ranges::count(options.feeds, name, &Feed::name) > 0;
      const TensorDeclaration input = inferred ? inferred_declaration(name) : declaration(name);
      scope.names[name] = scope.interpreter.faults.datum_or_poison({}, [&] {
        const std::optional<DType> dtype = dtype_named(input.dtype);
        if (!dtype) fail("input '{}' has the type {}, which is not supported", name, input.dtype);
        const Value value = inputs.declare(name, *dtype, input.shape);
        if (value.as<Parameter>()) parameters.push_back(value);
        return value;
      });
    }
    return parameters;
  }

  std::optional<std::string> fault_of_output(const std::string& name, const Datum& result) const {
    if (holds<Poison>(result)) return std::nullopt;
    const auto* value = std::get_if<Value>(&result);
    if (!value) return fmt::format("output '{}' is not a tensor; choose others with --fetch", name);
    const std::string declared = declaration(name).dtype;
    if (declared == "unknown" || declared == "undefined" || declared == name_of(value->dtype()))
      return std::nullopt;
    // The maps of a ZipMap stay a tensor.
    if (!declared_.at(name)->type().has_tensor_type() &&
        std::ranges::count(graph().node(), "ZipMap", &proto::Node::op_type) > 0)
      return std::nullopt;
    return fmt::format("output '{}' is declared as {}, but the graph computes {}", name, declared,
                       value->dtype());
  }

  fs::path path_;
  proto::Model model_;
  mutable TensorReader tensors_;
  std::unordered_map<std::string, const proto::ValueInfo*> declared_;
  std::unordered_set<std::string> initializers_;
};

}  // namespace

bool is_model(const fs::path& file) {
  if (file.extension() == ".onnx") return true;
  const std::string head = file_head(file);
  if (looks_like_text(head)) return head.find("ir_version") != std::string::npos;
  // Both start with a version in field 1. A SavedModel's is 1, and opset 7 came with ONNX's version 3.
  return head.size() > 2 && head[0] == '\x08' && head[1] >= 3;
}

std::unique_ptr<Model> open(const fs::path& file) { return std::make_unique<OnnxModel>(file); }

}  // namespace ingot::onnx
