#include "import/tflite/interpreter.h"

#include "import/tflite/op_table.h"
#include "ir/builder.h"

namespace ingot::tflite {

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
  Fault& fault = faults_.emplace_back(Fault{std::move(obstacle), {}});
  for (const Datum& cause : causes) {
    if (cause.is_poison()) fault.causes.push_back(cause.fault);
  }
  return {.fault = static_cast<int>(faults_.size()) - 1};
}

std::vector<Obstacle> Session::obstacles_behind(const Data& results) const {
  std::vector<bool> reached(faults_.size());
  for (const Datum& result : results) {
    if (result.is_poison()) reached[result.fault] = true;
  }
  // A cause always comes before its effect.
  for (size_t i = faults_.size(); i-- > 0;) {
    for (const int cause : faults_[i].causes) reached[cause] = reached[cause] || reached[i];
  }
  std::vector<Obstacle> obstacles;
  std::set<std::string> seen;
  for (size_t i = 0; i < faults_.size(); ++i) {
    const std::optional<Obstacle>& obstacle = faults_[i].obstacle;
    if (reached[i] && obstacle && seen.insert(obstacle->text()).second) obstacles.push_back(*obstacle);
  }
  return obstacles;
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

void Frame::lower(const Operator& op) {
  const std::string name = op.outputs.empty() ? fmt::format("operator {}", &op - subgraph.operators.data())
                                              : subgraph.name_of(op.outputs[0]);
  // The converter lists every op that it fused in the name; the first is enough for a profile.
  Builder::current().set_origin(name.substr(0, name.find(';')));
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
