#include "import/tflite/call.h"

namespace ingot::tflite {

Call::Call(Frame& owner, const Operator& source) : frame(owner), op(source) {
  for (const int tensor : op.inputs) inputs.push_back(frame.read(tensor));
}

const Datum& Call::input(size_t position) const {
  require(has(position), "input {} is missing", position);
  if (inputs[position].is_poison()) throw PoisonedRead();
  return inputs[position];
}

Value Call::operator[](size_t position) const { return value_of(input(position)); }

Values Call::tensors() const {
  require(!inputs.empty(), "it has no inputs");
  Values values;
  for (size_t i = 0; i < inputs.size(); ++i) values.push_back((*this)[i]);
  return values;
}

const schema::Tensor& Call::declared(size_t position) const {
  require(has(position), "input {} is missing", position);
  return *frame.subgraph.tensors[op.inputs[position]];
}

const schema::Tensor& Call::output(size_t position) const {
  require(position < op.outputs.size(), "output {} is missing", position);
  return *frame.subgraph.tensors[op.outputs[position]];
}

Value value_of(const Datum& datum) {
  if (datum.is_poison()) throw PoisonedRead();
  require(datum.is_real(), "found {} where real numbers are needed",
          datum.handle      ? "a variable's handle"
          : datum.imaginary ? "complex numbers"
                            : "nothing");
  return datum.value;
}

}  // namespace ingot::tflite
