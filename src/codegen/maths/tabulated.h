#pragma once

#include "codegen/vector_builder.h"

// Shorter forms of the activations, for CPUs that can hold a table of 32 float32 numbers in registers.
namespace ingot::codegen::maths::tabulated {

// Their last bits differ from those of the portable forms.
inline bool serves(const Vec& x) { return has_table_instructions(x) && !x.builder->reproducible(); }

Vec exp(const Vec& x);
Vec expm1_of_negative(const Vec& x);
Vec sigmoid(const Vec& x);
Vec tanh(const Vec& x);
Vec erf(const Vec& x);
Vec erfc(const Vec& x);

}  // namespace ingot::codegen::maths::tabulated
