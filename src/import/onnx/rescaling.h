#pragma once

#include "ir/graph.h"

namespace ingot::onnx {

// x / scale. Where x is made of scaled integers that come from a product of bytes, the division moves into
// their scales, as in ONNX Runtime's integer layers. A result can then round to the neighbouring step.
Value in_steps_of(Value x, Value scale);

}  // namespace ingot::onnx
