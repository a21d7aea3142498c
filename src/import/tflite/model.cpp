#include "import/tflite/model.h"

#include "import/inputs.h"
#include "import/tflite/boundary.h"
#include "import/tflite/call.h"
#include "import/tflite/quantized.h"
#include "ir/builder.h"
#include "ops/random.h"

namespace ingot::tflite {
namespace {

// One import of the part of a model that the options select.
class Lowering {
 public:
  Lowering(const File& file, const ImportOptions& options)
      : options_(options),
        boundary_(choose_boundary(file, options)),
        session_(file),
        frame_(session_, *boundary_.subgraph, false) {}

  Imported run(InputDeclarer& declarer) {
    const Subgraph& subgraph = *boundary_.subgraph;
    const std::vector<const Operator*> initializers = initializers_of(subgraph);
    const Schedule schedule =
        session_.scheduler.schedule(subgraph, tensors_of(joined(boundary_.feeds, boundary_.inputs)),
                                    tensors_of(boundary_.outputs), initializers);
    session_.initializing = true;
    frame_.run(initializers);
    session_.initializing = false;
    if (options_.outlines) session_.outline.emplace();

    const bool is_whole = options_.feeds.empty() && options_.fetches.empty();
    for (const Port& feed : boundary_.feeds) add_input(feed, declarer);
    for (const Port& input : boundary_.inputs) {
      if (is_whole || schedule.needed[input.tensor]) add_input(input, declarer);
    }
    Slots written;
    for (const Operator* op : schedule.operators) written.merge(session_.scheduler.writes(subgraph, *op));
    for (const Slot& slot : written) add_variable(slot);

    frame_.run(schedule.operators);
    Data results;
    for (const Port& output : boundary_.outputs) results.push_back(output_at(output));
    for (size_t i = 0; i < variables_.size(); ++i) results.push_back(next_value(i));
    for (const Slot& slot : written) failures_.push_back(session_.store[slot]);
    return finish(results);
  }

 private:
  void add_input(const Port& input, InputDeclarer& declarer) {
    const schema::Tensor& declared = *frame_.subgraph.tensors[input.tensor];
    const std::optional<DType> dtype = dtype_named(type_name(declared));
    if (!dtype) {
      const Error error(
          fmt::format("it is of type {}, which compiled code cannot take", type_name(declared)));
      return frame_.feed(input.tensor,
                         session_.faults.blame(frame_.culprit_of(input.tensor, "input"), error));
    }
    // As LiteRT's resize does, a shape given to --feed overrides the stored sizes.
    DeclaredShape shape = declared_shape(frame_.subgraph, input.tensor);
    const auto feed = std::ranges::find(options_.feeds, input.name, &Feed::name);
    if (shape && feed != options_.feeds.end() && feed->shape)
      shape = std::vector<DeclaredAxis>(shape->size());
    try {
      Builder::current().set_origin(input.name);
      const Value value = declarer.declare(input.name, *dtype, shape);
      if (value.as<Parameter>()) parameters_.push_back(value);
      frame_.feed(input.tensor, value);
    } catch (const Error& error) {
      if (error.needs().empty()) throw;
      frame_.feed(input.tensor, failures_.emplace_back(
                                    session_.faults.blame(frame_.culprit_of(input.tensor, "input"), error)));
    }
  }

  Variable variable_for(const Slot& slot) {
    if (slot.kind == Slot::Kind::RandomState) return random_state_variable(slot.name);
    if (slot.kind == Slot::Kind::Resource)
      return {slot.name, constant_of(as_kind<Value>(session_.store[slot]))};
    // LiteRT fills int8 state with its zero point, and any other with zero bytes.
    const schema::Tensor& declared = *session_.file.subgraph(slot.subgraph).tensors[slot.tensor];
    const DType dtype = dtype_of(declared);
    const int start = dtype == DType::I8 && is_quantized(declared) ? affine_of(declared).zero : 0;
    return {slot.name, constant_of(full({dtype, shape_of(stored_shape(declared))}, start))};
  }

  void add_variable(const Slot& slot) {
    Datum& contents = session_.store[slot];
    // A resource that starts without contents must be written before it is read, so no call sees another's.
    if (holds<Poison>(contents) || (slot.kind == Slot::Kind::Resource && holds<Unset>(contents))) return;
    try {
      Builder::current().set_origin(slot.name);
      const Tensor& initial = variables_.emplace_back(variable_for(slot)).initial;
      slots_.push_back(slot);
      contents = parameters_.emplace_back(
          Builder::current().add_parameter({initial.dtype(), shape_of(initial.shape())}));
    } catch (const Error& error) {
      contents = failures_.emplace_back(session_.faults.blame({slot.name, "variable"}, error));
    }
  }

  Datum next_value(size_t variable) {
    return session_.faults.datum_or_poison({slots_[variable].name, "variable"}, [&] {
      const Tensor& initial = variables_[variable].initial;
      const Type type{initial.dtype(), shape_of(initial.shape())};
      const Value value = as_kind<Value>(session_.store[slots_[variable]]);
      const std::string message =
          fmt::format("it must stay {}, but is given {}", type.text(), value.type().text());
      require_equal(product(value.shape()), initial.size(), message);
      require(value.type() == type, "{}", message);
      return value;
    });
  }

  Datum output_at(const Port& output) {
    Datum datum = frame_.read(output.tensor);
    if (holds<Value>(datum) || holds<Poison>(datum)) return datum;
    return session_.faults.blame(frame_.culprit_of(output.tensor, "output"),
                                 Error("compiled code gives only real numbers; --fetch another tensor"));
  }

  Imported finish(const Data& results) {
    Imported imported{.obstacles = session_.faults.obstacles(joined(failures_, results)),
                      .signature = boundary_.signature,
                      .outline = std::move(session_.outline)};
    for (const Operator* op : session_.lowered) ++imported.ops[op->name];
    if (!imported.obstacles.empty()) return imported;
    Values values;
    for (const Datum& result : results) values.push_back(std::get<Value>(result));
    std::vector<std::string> names;
    names.reserve(boundary_.outputs.size());
    for (const Port& output : boundary_.outputs) names.push_back(output.name);
    imported.graph = Builder::current().finish(parameters_, values, names, variables_);
    return imported;
  }

  const ImportOptions& options_;
  Boundary boundary_;
  Session session_;
  Frame frame_;
  Values parameters_;
  std::vector<Variable> variables_;
  std::vector<Slot> slots_;  // One for each variable.
  Data failures_;            // Poison among these counts even if no result depends on it.
};

class TfliteModel final : public Model {
 public:
  explicit TfliteModel(const std::filesystem::path& path) : path_(path), file_(path) {}

  std::string format() const override { return "tflite"; }
  std::vector<std::filesystem::path> files() const override { return {path_}; }

  std::vector<Signature> signatures(const ImportOptions& /*options*/) const override {
    std::vector<Signature> all;
    for (const auto& [key, entry] : file_.entry_points())
      all.push_back(
          {key, declarations(entry.subgraph, entry.inputs), declarations(entry.subgraph, entry.outputs)});
    return all;
  }

  Imported lower(const ImportOptions& options, InputDeclarer& inputs) const override {
    return Lowering(file_, options).run(inputs);
  }

 private:
  std::vector<TensorDeclaration> declarations(int index, const std::vector<Port>& ports) const {
    const Subgraph& subgraph = file_.subgraph(index);
    std::vector<TensorDeclaration> result;
    result.reserve(ports.size());
    for (const Port& port : ports)
      result.push_back(
          {port.name, type_name(*subgraph.tensors[port.tensor]), declared_shape(subgraph, port.tensor)});
    return result;
  }

  std::filesystem::path path_;
  File file_;
};

}  // namespace

bool is_model(const std::filesystem::path& path) { return path.extension() == ".tflite" || has_mark(path); }

std::unique_ptr<Model> open(const std::filesystem::path& path) { return std::make_unique<TfliteModel>(path); }

}  // namespace ingot::tflite
