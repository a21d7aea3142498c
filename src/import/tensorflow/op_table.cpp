#include "import/tensorflow/op_table.h"

#include "import/tensorflow/interpreter.h"
#include "import/tensorflow/model.h"
#include "support/text.h"

namespace ingot::tensorflow {
namespace {

const OpTable<Op>& all_ops() {
  static const OpTable kTable(joined(
      array_ops(), control_ops(), diagonal_ops(), elementwise_ops(), image_ops(), indexing_ops(), list_ops(),
      network_ops(), quantization_ops(), random_ops(), reduction_ops(), resource_ops(), spectral_ops()));
  return kTable;
}

[[noreturn]] void fail_unsupported(const SourceNode& node) {
  for (const std::string_view start : {"DynamicPartition", "ListDiff", "NonMaxSuppression", "Unique"}) {
    require(!node.op.starts_with(start),
            "the shape of its result depends on the data, which is not supported");
  }
  fail("this op is not supported; `ingot ops` lists those that are");
}

// The half type among the inputs, or else float32.
DType narrowest_float(const Data& inputs) {
  DType dtype = DType::F32;
  for (const Datum& input : inputs) {
    if (holds<Value>(input) && is_half(std::get<Value>(input).dtype()))
      dtype = std::get<Value>(input).dtype();
  }
  return dtype;
}

Data lower_handled(const Op& op, Call call) {
  if (op.handling >= Handling::Plain) return op.lower(call).data;
  for (Datum& input : call.inputs) input = call.session.resolved(input);
  if (std::ranges::any_of(call.inputs, holds<Complex>)) {
    static const OpTable kVariants(complex_variants());
    if (const Op* variant = kVariants.find(call.node.op)) return variant->lower(call).data;
    if (op.handling != Handling::Computes) return lower_by_parts(op, call);
  }
  return op.handling == Handling::Moves ? op.lower(call).data
                                        : lower_in_float32(op, call, narrowest_float(call.inputs));
}

// A node that was not lowered may have written the resources that it was given.
void lose_resources(const Call& call, const Op* op, Poison poison) {
  if (op && op->handling < Handling::Writes) return;
  const bool writes_first = op && op->handling == Handling::Writes;
  for (const Datum& input : part(call.inputs, 0, writes_first ? 1 : SIZE_MAX)) {
    if (const auto* resource = std::get_if<Resource>(&input)) {
      call.session.write(*resource,
                         call.session.faults.add({}, {poison, call.session.store[resource->slot]}));
    } else if (writes_first) {
      call.session.lost_writes.emplace_back(poison);
    }
  }
}

}  // namespace

std::vector<std::string> op_names() {
  std::vector<std::string> names = all_ops().names();
  names.insert(names.end(), kRoutingOps.begin(), kRoutingOps.end());
  std::ranges::sort(names);
  return names;
}

std::optional<int> first_output_named(const SourceNode& node, std::string_view name) {
  const auto position_in = [&](std::string_view outputs) -> std::optional<int> {
    const std::vector<std::string> names = split(std::string(outputs), ' ');
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional(static_cast<int>(found - names.begin()));
  };
  if (const Op* op = all_ops().find(node.op)) return position_in(op->outputs);
  if (node.op.ends_with("Switch")) return position_in("output_false output_true");
  if (node.op.ends_with("Merge")) return position_in("output value_index");
  // Parsers are not supported, but their outputs can be fed.
  const Attribute* sparse = node.op.starts_with("Parse") ? node.find("sparse_types") : nullptr;
  const std::optional<int> group = position_in("sparse_indices sparse_values sparse_shapes dense_values");
  return sparse && group ? std::optional(*group * static_cast<int>(sparse->types.size())) : std::nullopt;
}

Data lower_node(Call call) {
  const bool is_direct_call = call.session.graph.library.contains(call.node.op);
  const auto* op = is_direct_call ? nullptr : all_ops().find(call.node.op);
  Data outputs;
  const std::optional<Poison> failure = call.session.faults.attempt(call.culprit(), call.inputs, [&] {
    if (is_direct_call) {
      outputs = call.invoke(call.node.op, call.inputs);
      return;
    }
    if (!op) fail_unsupported(call.node);
    call.declare(op->attributes);
    call.require_attributes_known();
    const auto poison = std::ranges::find_if(call.inputs, holds<Poison>);
    if (op->handling != Handling::Routes && poison != call.inputs.end())
      throw Poison(std::get<Poison>(*poison));
    outputs = lower_handled(*op, call);
  });
  if (!failure) return outputs;
  lose_resources(call, op, *failure);
  return {*failure};
}

}  // namespace ingot::tensorflow
