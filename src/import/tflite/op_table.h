#pragma once

#include "import/kit/op_table.h"
#include "import/tflite/call.h"

namespace ingot::tflite {

// Which tensors an op takes besides plain numbers.
enum class Handling : uint8_t {
  Plain,      // Quantised tensors are refused.
  Quantized,  // The op deals with quantised tensors itself, or works on their raw integers.
  Moves,      // Likewise, and the two parts of complex inputs are lowered separately.
};

struct Op {
  std::string_view declaration;
  std::function<OpResults<Datum>(const Call&)> lower;
  Handling handling = Handling::Plain;
};
using Ops = std::vector<Op>;

// Each is defined in the file of its name under ops/.
Ops activation_ops();
Ops arithmetic_ops();
Ops array_ops();
Ops control_ops();
Ops conversion_ops();
Ops image_ops();
Ops indexing_ops();
Ops layer_ops();
Ops recurrent_ops();
Ops reduction_ops();

// One datum for each output.
Data lower_operator(const Call& call);

}  // namespace ingot::tflite
