#pragma once

#include "codegen/vector_builder.h"

namespace ingot::codegen {

// The int32 positions of the elements that are not zero, in order, on the stack.
struct Nonzeros {
  Pointer positions;
  Vec count;
};

Nonzeros find_nonzeros(VectorBuilder& builder, Pointer floats, int64_t length);

}  // namespace ingot::codegen
