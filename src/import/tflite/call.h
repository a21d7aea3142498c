#pragma once

#include "import/tflite/interpreter.h"

namespace ingot::tflite {

// One operator being lowered. Its accessors throw an Error if it lacks what is asked for.
struct Call {
  Call(Frame& owner, const Operator& source);

  bool has(size_t position) const { return position < inputs.size() && inputs[position].is_set(); }
  // An input that is not poison.
  const Datum& input(size_t position) const;
  Value operator[](size_t position) const;
  // No value if the input is omitted.
  Value optional(size_t position) const { return has(position) ? (*this)[position] : Value{}; }
  Values tensors() const;

  // What the file declares.
  const schema::Tensor& declared(size_t position) const;
  const schema::Tensor& output(size_t position = 0) const;
  DType output_dtype(size_t position = 0) const { return dtype_of(output(position)); }

  template <class Options>
  const Options& options() const {
    return op.options<Options>();
  }

  Frame& frame;
  const Operator& op;
  Data inputs;
};

// Throws PoisonedRead for poison, and an Error for anything else but real numbers.
Value value_of(const Datum& datum);

}  // namespace ingot::tflite
