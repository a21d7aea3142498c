#include "import/tflite/op_table.h"

#include "import/tflite/model.h"
#include "import/tflite/quantized.h"

namespace ingot::tflite {
namespace {

const OpTable<Op>& all_ops() {
  static const OpTable kTable(joined(activation_ops(), arithmetic_ops(), array_ops(), control_ops(),
                                     conversion_ops(), image_ops(), indexing_ops(), layer_ops(),
                                     recurrent_ops(), reduction_ops()));
  return kTable;
}

const Op& find_op(const Operator& op) {
  if (op.code == schema::Builtin::CUSTOM) {
    require(!op.name.starts_with("Flex"),
            "the Flex op {} runs in TensorFlow; compile the SavedModel that this model came from", op.name);
    fail("the custom op {} is not supported; --fetch its inputs or --feed its outputs", op.name);
  }
  const Op* found = all_ops().find(op.name);
  require(found != nullptr, "this op is not supported; --fetch its inputs or --feed its outputs");
  return *found;
}

Data lower_handled(const Op& op, const Call& call) {
  if (op.handling != Handling::Moves || std::ranges::none_of(call.inputs, holds<Complex>))
    return op.lower(call).data;
  return call.output().type() == schema::TensorType::COMPLEX64 ? lower_by_parts(op, call)
                                                               : lower_on_part(op, call, &Complex::re);
}

// A result of another type than the file declares would mean that the op is a variant we do not know.
void check_result(const Datum& result, const schema::Tensor& declared) {
  if (holds<Poison>(result)) return;
  const std::string_view found = holds<Slot>(result)      ? "resource"
                                 : holds<Complex>(result) ? "complex64"
                                                          : name_of(as_kind<Value>(result).dtype());
  require(found == type_name(declared), "a result of type {} is not supported; these inputs give {}",
          type_name(declared), found);
}

}  // namespace

Data lower_operator(const Call& call) {
  const Op& op = find_op(call.op);
  for (const int tensor : joined(call.op.inputs, call.op.outputs)) {
    if (tensor == kOmitted || op.handling != Handling::Plain) continue;
    const schema::Tensor& declared = *call.frame.subgraph.tensors[tensor];
    require(!is_quantized(declared), "this op is not supported on quantised {}", type_name(declared));
  }
  Data results = lower_handled(op, call);
  require(results.size() == call.op.outputs.size(), "it has {} outputs instead of {}", call.op.outputs.size(),
          results.size());
  for (size_t i = 0; i < results.size(); ++i) check_result(results[i], call.output(i));
  return results;
}

std::vector<std::string> op_names() { return all_ops().names(); }

}  // namespace ingot::tflite
