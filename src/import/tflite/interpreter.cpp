#include "import/tflite/interpreter.h"

#include "import/tflite/op_table.h"
#include "ir/builder.h"

namespace ingot::tflite {
namespace {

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
    const auto* value = std::get_if<Value>(&datum);
    session.outline->add_input(
        value && value->as<Parameter>() ? input_name(*value) : subgraph.name_of(tensor),
        keys_of(subgraph, {tensor})[0]);
  }
  data_[tensor] = std::move(datum);
  fed_[tensor] = true;
}

// What a tensor holds that no operator has written.
Datum Frame::stored(int tensor) {
  const std::optional<Tensor> contents = session.file.contents(*subgraph.tensors[tensor]);
  if (!subgraph.tensors[tensor]->is_variable()) {
    require(contents.has_value(), "it is read before anything gives it a value");
    return constant(*contents);
  }
  const Datum& state = session.store[tensor_slot(subgraph, tensor)];
  require(!contents && !holds<Unset>(state),
          "a variable tensor must start empty, and be an operator's state");
  return state;
}

Datum Frame::read(int tensor) {
  if (tensor == kOmitted) return {};
  if (!holds<Unset>(data_[tensor])) return data_[tensor];
  Datum datum = session.faults.datum_or_poison(culprit_of(tensor, "tensor"), [&] { return stored(tensor); });
  if (!subgraph.tensors[tensor]->is_variable()) data_[tensor] = datum;
  return datum;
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

  const std::optional<Poison> poison = session.faults.attempt({name, op.name, function_}, causes, [&] {
    const Data results = lower_operator(call);
    for (size_t i = 0; i < results.size(); ++i) write(op.outputs[i], results[i]);
  });
  if (!poison) return;
  for (const int tensor : op.outputs) write(tensor, *poison);
  for (const Slot& slot : written) session.store[slot] = *poison;
}

}  // namespace ingot::tflite
