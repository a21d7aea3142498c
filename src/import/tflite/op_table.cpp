#include "import/tflite/op_table.h"

#include "import/tflite/model.h"
#include "import/tflite/quantized.h"

namespace ingot::tflite {
namespace {

const std::map<std::string_view, Op>& op_table() {
  static const std::map<std::string_view, Op> table = [] {
    std::map<std::string_view, Op> ops;
    for (const Op& op :
         joined(activation_ops(), arithmetic_ops(), array_ops(), control_ops(), conversion_ops(), image_ops(),
                indexing_ops(), layer_ops(), recurrent_ops(), reduction_ops())) {
      expect(ops.emplace(op.name, op).second, "an op is listed once");
    }
    return ops;
  }();
  return table;
}

const Op& find_op(const Operator& op) {
  if (op.code == schema::Builtin::CUSTOM) {
    require(!op.name.starts_with("Flex"),
            "the Flex op {} runs in TensorFlow; compile the SavedModel that this model came from", op.name);
    fail("the custom op {} is not supported; --fetch its inputs or --feed its outputs", op.name);
  }
  const auto found = op_table().find(op.name);
  require(found != op_table().end(), "this op is not supported; --fetch its inputs or --feed its outputs");
  return found->second;
}

Data lower_in_parts(const Op& op, const Call& call) {
  Call real = call;
  Call imaginary = call;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.inputs[i].imaginary) continue;
    real.inputs[i] = {call.inputs[i].value};
    imaginary.inputs[i] = {call.inputs[i].imaginary};
  }
  Data results = op.lower(real).data;
  if (call.output().type() != schema::TensorType::COMPLEX64) return results;
  const Data others = op.lower(imaginary).data;
  for (size_t i = 0; i < results.size(); ++i) results[i].imaginary = others[i].value;
  return results;
}

// A result of another type than the file declares would mean that the op is a variant we do not know.
void check_result(const Datum& result, const schema::Tensor& declared) {
  if (result.is_poison()) return;
  const std::string_view found = result.handle      ? "resource"
                                 : result.imaginary ? "complex64"
                                                    : name_of(value_of(result).dtype());
  require(found == type_name(declared), "a result of type {} is not supported; these inputs give {}",
          type_name(declared), found);
}

}  // namespace

Outputs::Outputs(const Values& many) {
  for (const Value value : many) data.push_back({value});
}

Data lower_operator(const Call& call) {
  const Op& op = find_op(call.op);
  for (const int tensor : joined(call.op.inputs, call.op.outputs)) {
    if (tensor == kOmitted || op.handling != Handling::Plain) continue;
    const schema::Tensor& declared = *call.frame.subgraph.tensors[tensor];
    require(!is_quantized(declared), "this op is not supported on quantised {}", type_name(declared));
  }
  const bool is_complex =
      std::ranges::any_of(call.inputs, [](const Datum& input) { return !!input.imaginary; });
  Data results =
      is_complex && op.handling == Handling::Moves ? lower_in_parts(op, call) : op.lower(call).data;
  require(results.size() == call.op.outputs.size(), "it has {} outputs instead of {}", call.op.outputs.size(),
          results.size());
  for (size_t i = 0; i < results.size(); ++i) check_result(results[i], call.output(i));
  return results;
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const auto& [name, op] : op_table()) names.emplace_back(name);
  return names;
}

}  // namespace ingot::tflite
