#include "import/tflite/call.h"

namespace ingot::tflite {

Call::Call(Frame& owner, const Operator& source) : Operands({}), frame(owner), op(source) {
  for (const int tensor : op.inputs) inputs.push_back(frame.read(tensor));
}

const schema::Tensor& Call::declared(size_t position) const {
  require(has(position), "input {} is missing", position);
  return *frame.subgraph.tensors[op.inputs[position]];
}

const schema::Tensor& Call::output(size_t position) const {
  require(position < op.outputs.size(), "output {} is missing", position);
  return *frame.subgraph.tensors[op.outputs[position]];
}

}  // namespace ingot::tflite
