#include "import/onnx/op_table.h"

#include "import/onnx/model.h"
#include "ops/maths.h"

namespace ingot::onnx {
namespace {

const std::map<std::string_view, Op>& all_ops() {
  static const auto kTable = [] {
    std::map<std::string_view, Op> table;
    for (const Op& op : joined(attention_ops(), block_format_ops(), control_ops(), elementwise_ops(),
                               indexing_ops(), network_ops(), packing_ops(), quantization_ops(), random_ops(),
                               recurrent_ops(), reduction_ops(), resizing_ops(), sampling_ops(),
                               sequence_ops(), shape_ops(), signal_ops(), window_ops())) {
      expect(table.emplace(op.name, op).second, "an op has one lowering");
    }
    return table;
  }();
  return kTable;
}

Data lower_widened(const Op& op, Call& call) {
  const DType first = call[0].dtype();
  require(op.takes != Takes::Floats || is_float(first), "the op takes floats, not {}", first);
  for (Datum& input : call.inputs) {
    if (auto* value = std::get_if<Value>(&input)) *value = widen(*value);
  }
  Data outputs = op.lower(call).data;
  for (Datum& output : outputs) {
    auto* value = std::get_if<Value>(&output);
    if (is_half(first) && value && *value && value->dtype() == DType::F32) *value = cast(*value, first);
  }
  return outputs;
}

}  // namespace

Value unfused_product(Value a, Value b) {
  return a.dtype() == DType::F32 ? cast(cast(a, DType::F64) * cast(b, DType::F64), DType::F32) : a * b;
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const auto& [name, op] : all_ops()) names.emplace_back(name);
  return names;
}

const Op& op_named(const std::string& name) {
  const auto found = all_ops().find(name);
  require(found != all_ops().end(),
          "this op is not supported; `ingot ops --format onnx` lists those that are");
  return found->second;
}

Data lower_op(const Op& op, Call call) {
  Data outputs;
  try {
    outputs = op.takes == Takes::Anything ? op.lower(call).data : lower_widened(op, call);
  } catch (const std::out_of_range&) {
    fail("an input or an attribute has too few axes or elements");
  }
  call.check_attributes_known();
  for (size_t i = outputs.size(); i < call.output_count(); ++i)
    require(!call.wants(i), "output {} is not supported", i);
  outputs.resize(call.output_count());
  return outputs;
}

}  // namespace ingot::onnx
