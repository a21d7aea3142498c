#include "import/tflite/schedule.h"

namespace ingot::tflite {
namespace {

using schema::Builtin;

bool is_handle(const Subgraph& subgraph, int tensor) {
  return tensor != kOmitted && subgraph.tensors[tensor]->type() == schema::TensorType::RESOURCE;
}

}  // namespace

std::vector<int> called_subgraphs(const Operator& op) {
  if (op.code == Builtin::CALL_ONCE) return {op.options<schema::CallOnceOptions>().subgraph()};
  if (op.code == Builtin::IF) {
    const auto& options = op.options<schema::IfOptions>();
    return {options.then_subgraph(), options.else_subgraph()};
  }
  if (op.code != Builtin::WHILE) return {};
  const auto& options = op.options<schema::WhileOptions>();
  return {options.condition_subgraph(), options.body_subgraph()};
}

Slot resource_slot(const Operator& handle) {
  const auto& options = handle.options<schema::VarHandleOptions>();
  const std::string container = flatbuffers::GetString(options.container());
  const std::string name = flatbuffers::GetString(options.shared_name());
  return {Slot::Kind::Resource, container.empty() ? name : fmt::format("{} in {}", name, container)};
}

Slot tensor_slot(const Subgraph& subgraph, int tensor) {
  return {Slot::Kind::VariableTensor, subgraph.name_of(tensor), subgraph.index, tensor};
}

bool has_seeds(const Operator& random) {
  const auto& options = random.options<schema::RandomOptions>();
  return options.seed() != 0 || options.seed2() != 0;
}

Slot random_slot(const Subgraph& subgraph, const Operator& op) {
  if (!has_seeds(op)) return {Slot::Kind::RandomState, "random_state"};
  return {Slot::Kind::RandomState,
          fmt::format("random_state_{}_{}", subgraph.index, &op - subgraph.operators.data())};
}

Scheduler::Scheduler(const File& file) : file_(file) {
  for (const Subgraph& subgraph : file.subgraphs()) {
    for (const Operator& op : subgraph.operators) {
      if (op.code == Builtin::VAR_HANDLE) resources_.insert(resource_slot(op));
    }
  }
}

const Slots& Scheduler::writes_inside(int index) {
  if (const auto known = inside_.find(index); known != inside_.end()) return known->second;
  const Subgraph& subgraph = file_.subgraph(index);
  require(entered_.insert(index).second, "the subgraph '{}' calls itself", subgraph.name);
  require(std::ssize(entered_) <= limits::kCallDepth, "subgraphs are nested more than {} deep",
          limits::kCallDepth);
  Slots all;
  for (const Operator& op : subgraph.operators) all.merge(writes(subgraph, op));
  entered_.erase(index);
  return inside_[index] = std::move(all);
}

Slots Scheduler::writes(const Subgraph& subgraph, const Operator& op) {
  Slots slots;
  const std::vector<int> called = called_subgraphs(op);
  for (const int index : called) slots.merge(Slots(writes_inside(index)));
  if (op.code == Builtin::MULTINOMIAL || op.code == Builtin::RANDOM_UNIFORM ||
      op.code == Builtin::RANDOM_STANDARD_NORMAL) {
    slots.insert(random_slot(subgraph, op));
  }
  for (const int tensor : joined(op.inputs, op.outputs)) {
    if (tensor != kOmitted && subgraph.tensors[tensor]->is_variable())
      slots.insert(tensor_slot(subgraph, tensor));
  }
  // Any other op that is given a handle may write to it. One that a subgraph receives could be any.
  for (const int tensor : op.inputs) {
    if (!is_handle(subgraph, tensor) || !called.empty() || op.code == Builtin::READ_VARIABLE) continue;
    const Operator* handle = subgraph.producer_of(tensor);
    slots.merge(handle && handle->code == Builtin::VAR_HANDLE ? Slots{resource_slot(*handle)}
                                                              : Slots(resources_));
  }
  return slots;
}

Schedule Scheduler::schedule(const Subgraph& subgraph, const Indices& given, const Indices& wanted,
                             const std::vector<const Operator*>& run) {
  Schedule result{.needed = std::vector<bool>(subgraph.tensors.size())};
  std::vector<bool> is_given(subgraph.tensors.size());
  std::vector<int> users(subgraph.tensors.size());
  for (const int tensor : given) is_given[tensor] = true;
  for (const int tensor : wanted) result.needed[tensor] = true, ++users[tensor];
  for (const Operator& op : subgraph.operators) {
    for (const int tensor : joined(op.inputs, op.outputs)) {
      if (tensor != kOmitted) ++users[tensor];
    }
  }
  const auto is_missing = [&](int tensor) { return result.needed[tensor] && !is_given[tensor]; };
  const auto others_see = [&](const Slot& slot) {
    return slot.kind == Slot::Kind::Resource || (slot.kind == Slot::Kind::VariableTensor &&
                                                 (slot.subgraph != subgraph.index || users[slot.tensor] > 1));
  };
  const std::set<const Operator*> skipped(run.begin(), run.end());
  for (auto op = subgraph.operators.rbegin(); op != subgraph.operators.rend(); ++op) {
    const bool is_seen = std::ranges::any_of(writes(subgraph, *op), others_see);
    if (skipped.contains(&*op) || !(is_seen || std::ranges::any_of(op->outputs, is_missing))) continue;
    result.operators.push_back(&*op);
    for (const int tensor : op->inputs) {
      if (tensor != kOmitted) result.needed[tensor] = true;
    }
  }
  std::ranges::reverse(result.operators);
  return result;
}

std::vector<const Operator*> initializers_of(const Subgraph& subgraph) {
  std::vector<const Operator*> initializers;
  for (const Operator& op : subgraph.operators) {
    const bool takes_handle =
        std::ranges::any_of(op.inputs, [&](int input) { return is_handle(subgraph, input); });
    if (takes_handle || op.code == Builtin::IF || op.code == Builtin::WHILE) break;
    if (op.code == Builtin::CALL_ONCE) initializers.push_back(&op);
  }
  return initializers;
}

}  // namespace ingot::tflite
