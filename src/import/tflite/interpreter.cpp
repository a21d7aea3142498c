#include "import/tflite/interpreter.h"

#include "import/tflite/op_table.h"
#include "ir/builder.h"

namespace ingot::tflite {
namespace {

std::vector<int> faults_of(const Data& data) {
  std::vector<int> faults;
  for (const Datum& datum : data) {
    if (datum.is_poison()) faults.push_back(datum.fault);
  }
  return faults;
}

Outline::Keys keys_of(const Subgraph& subgraph, const Indices& tensors) {
  Outline::Keys keys;
  for (const int tensor : tensors) keys.push_back(fmt::format("{} {}", subgraph.index, tensor));
  return keys;
}

}  // namespace

Data Session::call(int64_t index, const Data& arguments) {
  const Subgraph& subgraph = file.subgraph(index);
  require(arguments.size() == subgraph.inputs.size(), "the subgraph '{}' takes {} tensors, not {}",
          subgraph.name, subgraph.inputs.size(), arguments.size());
  Frame frame(*this, subgraph, true);
  for (size_t i = 0; i < arguments.size(); ++i) frame.feed(subgraph.inputs[i], arguments[i]);
  frame.run(scheduler.schedule(subgraph, subgraph.inputs, subgraph.outputs).operators);
  Data results;
  for (const int tensor : subgraph.outputs) results.push_back(frame.read(tensor));
  return results;
}

void Session::spend(size_t steps) {
  spent_ += steps;
  require(spent_ <= limits::kNodes,
          "with its calls expanded, the model has more than {} tensors and operators", limits::kNodes);
}

Datum Session::poison(std::optional<Obstacle> obstacle, const Data& causes) {
  return {.fault = faults_.add(std::move(obstacle), faults_of(causes))};
}

std::vector<Obstacle> Session::obstacles_behind(const Data& results) const {
  return faults_.behind(faults_of(results));
}

Frame::Frame(Session& owner, const Subgraph& graph, bool is_nested)
    : session(owner),
      subgraph(graph),
      function_(is_nested ? graph.name : ""),
      data_(graph.tensors.size()),
      fed_(graph.tensors.size()) {
  session.spend(1 + graph.tensors.size() + graph.operators.size());
}

void Frame::feed(int tensor, Datum datum) {
  if (session.outline && function_.empty()) {
    const bool is_input = datum.value && datum.value.as<Parameter>();
    session.outline->add_input(is_input ? input_name(datum.value) : subgraph.name_of(tensor),
                               keys_of(subgraph, {tensor})[0]);
  }
  data_[tensor] = std::move(datum);
  fed_[tensor] = true;
}

Datum Frame::fault_at(int tensor, std::string_view role, const Error& error) {
  return session.poison(
      Obstacle{subgraph.name_of(tensor), std::string(role), function_, error.what(), error.needs()});
}

Datum Frame::read(int tensor) {
  if (tensor == kOmitted) return {};
  if (data_[tensor].is_set()) return data_[tensor];
  try {
    const std::optional<Tensor> contents = session.file.contents(*subgraph.tensors[tensor]);
    if (subgraph.tensors[tensor]->is_variable()) {
      const Datum& stored = session.store[tensor_slot(subgraph, tensor)];
      require(!contents && stored.is_set(), "a variable tensor must start empty, and be an operator's state");
      return stored;
    }
    if (!contents) fail("it is read before anything gives it a value");
    return data_[tensor] = {constant(*contents)};
  } catch (const Error& error) {
    return data_[tensor] = fault_at(tensor, "tensor", error);
  }
}

void Frame::write(int tensor, Datum datum) {
  if (fed_[tensor]) return;
  const bool lasts = subgraph.tensors[tensor]->is_variable();
  (lasts ? session.store[tensor_slot(subgraph, tensor)] : data_[tensor]) = std::move(datum);
}

void Frame::run(const std::vector<const Operator*>& operators) {
  for (const Operator* op : operators) lower(*op);
}

void Frame::outline(const Operator& op, const std::string& name, const std::string& origin) const {
  Outline::Keys reads = keys_of(subgraph, op.inputs);
  for (const int index : called_subgraphs(op)) {
    const Subgraph& called = session.file.subgraph(index);
    session.outline->link(keys_of(subgraph, op.inputs), keys_of(called, called.inputs));
    reads = joined(reads, keys_of(called, called.outputs));
  }
  session.outline->add({name, op.name, function_, origin, reads, keys_of(subgraph, op.outputs)});
}

void Frame::lower(const Operator& op) {
  const std::string name = op.outputs.empty() ? fmt::format("operator {}", &op - subgraph.operators.data())
                                              : subgraph.name_of(op.outputs[0]);
  // The converter lists every op that it fused in the name; the first is enough for a profile.
  const std::string origin = name.substr(0, name.find(';'));
  Builder::current().set_origin(origin);
  if (session.outline) outline(op, name, origin);
  session.lowered.insert(&op);
  const Call call(*this, op);
  const Slots written = session.scheduler.writes(subgraph, op);
  Data causes = call.inputs;
  for (const Slot& slot : written) causes.push_back(session.store[slot]);

  std::optional<Obstacle> obstacle;
  try {
    const Data results = lower_operator(call);
    for (size_t i = 0; i < results.size(); ++i) write(op.outputs[i], results[i]);
    return;
  } catch (const Error& error) {
    obstacle = Obstacle{name, op.name, function_, error.what(), error.needs()};
  } catch (const std::out_of_range&) {
    obstacle = Obstacle{name, op.name, function_, "an operand has too few axes or elements", {}};
  } catch (const PoisonedRead&) {
    expect(std::ranges::any_of(causes, &Datum::is_poison), "poison has a cause");
  }
  const Datum poison = session.poison(obstacle, causes);
  for (const int tensor : op.outputs) write(tensor, poison);
  for (const Slot& slot : written) session.store[slot] = poison;
}

}  // namespace ingot::tflite
