#pragma once

#include "codegen/vector_builder.h"
#include "ir/scalar_op.h"

namespace ingot::codegen {

// Emits any ScalarOp but Check, with the results that the evaluator defines. `result` is the type that
// Cast and Bitcast convert to. The code may branch, and no lane's bits can make it fault or hang.
Vec emit_elementwise(ScalarOp op, const Vecs& operands, DType result);

}  // namespace ingot::codegen
