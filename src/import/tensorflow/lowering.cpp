#include "import/tensorflow/lowering.h"

#include "import/inputs.h"
#include "import/tensorflow/boundary.h"
#include "import/tensorflow/fed_variables.h"
#include "import/tensorflow/interpreter.h"
#include "ir/builder.h"
#include "ops/random.h"

namespace ingot::tensorflow {
namespace {

// Runs the restore op and then the ops that fill tables.
void load(Session& session) {
  const MetaGraph& graph = session.graph;
  const Scope top{&graph.main};
  for (const auto& [tensor, name] : graph.asset_names) {
    if (const auto edge = graph.main.find(tensor)) session.feeds[{{}, *edge}] = Strings{&name};
  }
  for (const std::string& name : joined(std::vector{graph.restore_op}, graph.init_ops)) {
    if (const auto edge = graph.main.find(name)) run_function(session, top, {}, {edge->node});
  }
  std::vector<int> initializers;
  for (int i = 0; graph.tags.empty() && i < std::ssize(graph.main.nodes); ++i) {
    const std::string& op = graph.main.nodes[i].op;
    if (op.starts_with("InitializeTable") || op.starts_with("LookupTableImport")) initializers.push_back(i);
  }
  run_function(session, top, {}, initializers);
  session.write(session.named_resource(std::string(Session::kRandomState)),
                constant(random_state_variable().initial));
  session.finish_loading();
}

Culprit culprit_of(const Port& port) { return {port.node->name, port.node->op, port.function}; }

// Feeds the inputs. Gives the poison of those that must be inputs, used or not, and cannot.
Data declare_inputs(Session& session, const std::vector<Port>& inputs, const ImportOptions& options,
                    InputDeclarer& declarer) {
  Data failures;
  for (const Port& input : inputs) {
    Datum& datum = session.feeds[input.location];
    const bool is_string = input.type.code == ElementType::kString && Builder::current().has_procedures &&
                           Builder::current().limit_named && !options.unread_strings.contains(input.name);
    const std::optional<DType> dtype = is_string ? DType::String : input.type.real();
    if (!dtype) {
      const std::string message =
          input.type.code == 0
              ? fmt::format("the type of '{}' is not known; feed a tensor that is made from it", input.name)
              : fmt::format("the input '{}' is of type {}, which {} cannot take", input.name,
                            input.type.name(),
                            input.type.code == ElementType::kString && !Builder::current().has_procedures
                                ? "code for a GPU or in XLA's place"
                                : "compiled code");
      datum = session.faults.add({.obstacle = culprit_of(input).blamed_for(Error(message)),
                                  .from_text = input.type.code == ElementType::kString});
      continue;
    }
    try {
      Builder::current().set_origin(input.name);
      datum = declarer.declare(input.name, *dtype, input.shape);
    } catch (const Error& error) {
      if (error.needs().empty()) throw;
      datum = failures.emplace_back(session.faults.blame(culprit_of(input), error));
    }
  }
  return failures;
}

// Learns the types and shapes of fed tensors from the middle of the graph by computing them, where that can
// be done.
void probe_inputs(const MetaGraph& graph, const Checkpoint* checkpoint, const ImportOptions& options,
                  std::vector<Port>& inputs) {
  ImportOptions upstream{.signature = options.signature};
  for (const Port& input : inputs) {
    if (!input.declared) upstream.fetches.push_back(input.name);
  }
  if (upstream.fetches.empty()) return;
  const auto& outer = Builder::current();
  Builder scratch;
  if (outer.limit_named) scratch.limit_named = [](const std::string&) { return std::nullopt; };
  Session session(graph, checkpoint);
  load(session);
  InputDeclarer declarer(upstream);
  const Boundary boundary = choose_boundary(graph, upstream);
  declare_inputs(session, boundary.inputs, upstream, declarer);
  for (auto& [location, datum] : session.feeds) {
    if (holds<Value>(datum) && std::get<Value>(datum).dtype() == DType::String)
      datum = Texts::from_port(std::get<Value>(datum));
  }
  for (const Port& output : boundary.outputs) session.fetches[output.location];
  run_function(session, {&graph.main}, {}, {});
  for (Port& input : inputs) {
    const auto* value = input.declared ? nullptr : std::get_if<Value>(&session.fetches[input.location]);
    if (!value) continue;
    input.type = ElementType::of(value->dtype());
    input.shape = as_declared(value->shape());
  }
}

// One pass over the graph, with the variables that earlier passes saw written as parameters.
class Attempt {
 public:
  Attempt(const Session& loaded, const Boundary& boundary, std::vector<VariableInput> fed,
          const std::set<std::string>& state)
      : session_(loaded), fed_(std::move(fed)) {
    // Those of loading and of earlier attempts are no part of a call.
    Builder::current().drop_checks();
    for (const std::string& name : state) add_variable(name);
    for (const Port& input : boundary.inputs) take_input(input);
    for (const Port& output : boundary.outputs) session_.fetches[output.location];
    run_function(session_, {&session_.graph.main}, {}, {});
    for (const Port& output : boundary.outputs) results_.push_back(output_at(output));
    for (VariableInput& input : fed_) {
      input.variable.written = session_.written.erase(input.resource) > 0;
      if (input.variable.written)
        results_.push_back(next_value(input.variable.node, input.parameter.type(),
                                      session_.named_resource(input.resource).slot));
    }
    for (size_t i = 0; i < variables_.size(); ++i)
      results_.push_back(
          next_value(variables_[i].name, parameters_[i].type(), slots_.at(variables_[i].name)));
    for (const std::string& name : session_.written) {
      const Datum& contents = session_.store[session_.named_resource(name).slot];
      if (holds<Poison>(contents)) session_.lost_writes.push_back(contents);
    }
  }

  const std::set<std::string>& written() const { return session_.written; }
  Diagnosis diagnose(const Data& others) const {
    return session_.diagnose(joined(others, results_, session_.lost_writes));
  }
  std::map<std::string, int> count_ops() const { return session_.count_ops(); }
  const std::optional<Outline>& outline() const { return session_.outline; }
  const std::vector<VariableInput>& fed() const { return fed_; }

  Graph finish(const Boundary& boundary) {
    Values inputs = inputs_;
    Values results;
    for (const Datum& result : results_) results.push_back(std::get<Value>(result));
    std::vector<std::string> names;
    for (const Port& output : boundary.outputs) names.push_back(output.name);
    for (const VariableInput& input : fed_) {
      inputs.push_back(input.parameter);
      if (input.variable.written) names.push_back(input.variable.node);
    }
    return Builder::current().finish(joined(inputs, parameters_), results, names, variables_);
  }

 private:
  void take_input(const Port& input) {
    Datum& datum = session_.feeds[input.location];
    if (!holds<Value>(datum)) return;
    const Value value = std::get<Value>(datum);
    if (value.as<Parameter>()) inputs_.push_back(value);
    Builder::current().set_origin(input.name);
    if (value.dtype() == DType::String) datum = Texts::from_port(value);
  }

  // A resource that starts without contents must be written before it is read, so no call sees another's.
  void add_variable(const std::string& name) {
    Datum& contents = session_.store[session_.named_resource(name).slot];
    const bool is_random = name.starts_with(Session::kRandomState);
    contents = is_random ? constant(random_state_variable().initial) : loaded(contents);
    if (holds<Unset>(contents) || holds<Poison>(contents)) return;
    if (!holds<Value>(contents)) {
      session_.lost_writes.emplace_back(session_.faults.blame(
          {}, Error(fmt::format("the model writes '{}', which is {}", name, describe(contents)))));
      return;
    }
    const Value initial = std::get<Value>(contents);
    variables_.push_back(is_random ? random_state_variable(name) : Variable{name, constant_of(initial)});
    slots_[variables_.back().name] = session_.named_resource(name).slot;
    Builder::current().set_origin(name);
    contents = parameters_.emplace_back(Builder::current().add_parameter(initial.type()));
  }

  Datum next_value(const std::string& variable, const Type& type, int slot) {
    const Datum& next = session_.store[slot];
    if (holds<Poison>(next) || (holds<Value>(next) && std::get<Value>(next).type() == type)) return next;
    const Error error = ask_for_sizes(
        fmt::format("the variable '{}' must stay {}, but is given {}", variable, type.text(), describe(next)),
        holds<Value>(next) ? std::get<Value>(next).shape() : Shape{});
    return session_.faults.blame({}, error);
  }

  Datum output_at(const Port& output) {
    return session_.faults.datum_or_poison(culprit_of(output), [&] {
      Datum datum = session_.resolved(session_.fetches[output.location]);
      Builder::current().set_origin(output.name);
      if (is_text(datum)) return Datum(as_texts(datum).to_port(std::ssize(results_)));
      require(holds<Value>(datum) || holds<Poison>(datum),
              "the output '{}' is {}, which compiled code cannot give; --fetch {}", output.name,
              describe(datum), holds<Complex>(datum) ? "its real and imaginary parts" : "a numeric tensor");
      return datum;
    });
  }

  Session session_;
  std::vector<VariableInput> fed_;
  std::vector<Variable> variables_;
  std::map<std::string, int> slots_;
  Values inputs_, parameters_;
  Data results_;
};

// Repeats until every variable that is written is a parameter.
std::unique_ptr<Attempt> attempt_with_state(const Session& loaded, const Boundary& boundary,
                                            const std::vector<VariableInput>& fed) {
  for (std::set<std::string> state;;) {
    auto attempt = std::make_unique<Attempt>(loaded, boundary, fed, state);
    if (std::ranges::includes(state, attempt->written())) return attempt;
    state.insert(attempt->written().begin(), attempt->written().end());
  }
}

}  // namespace

Imported lower_graph(const MetaGraph& graph, const Checkpoint* checkpoint, const ImportOptions& options,
                     InputDeclarer& declarer) {
  Boundary boundary = choose_boundary(graph, options);
  probe_inputs(graph, checkpoint, options, boundary.inputs);
  Session session(graph, checkpoint);
  load(session);
  session.as_xla = options.as_xla;
  if (options.outlines) session.outline.emplace();
  const Data undeclared = declare_inputs(session, boundary.inputs, options, declarer);
  const std::vector<VariableInput> fed = feed_variables(session, options);

  std::unique_ptr<Attempt> attempt = attempt_with_state(session, boundary, fed);
  const Diagnosis diagnosis = attempt->diagnose(undeclared);
  Imported imported{.obstacles = diagnosis.obstacles,
                    .signature = boundary.signature,
                    .ops = attempt->count_ops(),
                    .outline = attempt->outline()};
  // A loop whose shapes change from step to step can still be unrolled, if the number of steps is known.
  if (!diagnosis.loops.empty()) {
    session.unrolled = diagnosis.loops;
    attempt = attempt_with_state(session, boundary, fed);
    if (attempt->diagnose(undeclared).obstacles.empty()) imported.obstacles.clear();
  }
  if (options.as_xla) Builder::current().drop_checks();
  if (imported.obstacles.empty()) imported.graph = attempt->finish(boundary);
  for (const VariableInput& input : attempt->fed()) imported.variables.push_back(input.variable);
  return imported;
}

}  // namespace ingot::tensorflow
