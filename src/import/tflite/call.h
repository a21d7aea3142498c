#pragma once

#include "import/kit/operands.h"
#include "import/tflite/interpreter.h"

namespace ingot::tflite {

// One operator being lowered. Its attributes are a table of options, which the schema types.
struct Call : Operands<Datum> {
  Call(Frame& owner, const Operator& source);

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
};

}  // namespace ingot::tflite
