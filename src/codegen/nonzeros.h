#pragma once

#include "codegen/vector_builder.h"

namespace ingot::codegen {

// The int32 positions of the elements that are not zero, in order, on the stack.
struct Nonzeros {
  Pointer positions;
  Vec count;
};

Nonzeros find_nonzeros(VectorBuilder& builder, Pointer floats, int64_t length);

// An int64 with a bit for each of up to 64 floats, which is set unless that is zero.
Vec nonzero_bits(VectorBuilder& builder, Pointer floats, int64_t count);

}  // namespace ingot::codegen
