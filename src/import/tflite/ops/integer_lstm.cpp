#include <cmath>

#include "import/tflite/ops/lstm.h"
#include "import/tflite/products.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tflite {
namespace {

constexpr int kGateIntegerBits = 3;  // Of a gate before its activation.

Value saturate16(Value x) { return clip(x, INT16_MIN, INT16_MAX); }

// The products of x with several matrices, side by side, on the scale `unit`.
Value rescaled_products(const Call& c, const Indices& positions, Value x, const Affine& from, Value bias,
                        float unit) {
  Values matrices;
  std::vector<double> factors;
  for (const int position : positions) {
    const Value matrix = matrices.emplace_back(c[position]);
    const Affine affine = affine_of(c.declared(position));
    require(matrix.rank() == 2 && matrix.dim(1) != 0 && affine.dtype == DType::I8 && affine.zero == 0,
            "weights must be int8 matrices without a zero point");
    factors.resize(factors.size() + constant_of(matrix).shape()[0], affine.scale * from.scale / unit);
  }
  const Value zero = integer_scalar(DType::I32, from.zero);
  return rescale(integer_products(matrix_layer(), x, zero, concat(matrices, 0), 0, bias),
                 multiplier_of(factors));
}

// The last of the op's five intermediate tensors describes the cells' output before any projection.
Affine hidden_affine(const Call& c) {
  const Indices& intermediates = c.op.intermediates;
  require(intermediates.size() == 5 && intermediates[4] != kOmitted,
          "an int8 LSTM needs five intermediate tensors");
  return byte_affine_of(*c.frame.subgraph.tensors[intermediates[4]]);
}

int64_t steps_of(float bound, float scale, DType dtype) {
  return bound > 0 ? static_cast<int64_t>(std::min(bound / scale, static_cast<float>(max_integer(dtype))))
                   : 0;
}

Value clipped_steps(Value x, int64_t bound) { return bound > 0 ? clip(x, -bound, bound) : x; }

}  // namespace

Recurred run_integer_lstm(const Call& c, const Lstm& lstm, Value x) {
  using enum LstmCell::Gate;
  require(!c.has(lstm.peephole(kOutput)) && !c.has(lstm.norm(kForget)),
          "peepholes and layer normalisation are not supported on int8");
  require(lstm.activation == schema::Activation::TANH, "on int8, the activation must be TANH");
  const Affine out = byte_affine_of(c.declared(lstm.state));
  const Affine hidden = hidden_affine(c);
  const Affine cell_affine = affine_of(c.declared(lstm.state + 1));
  const int cell_bits = 15 + std::ilogb(cell_affine.scale);  // Before the point.
  require(cell_affine == Affine{DType::I16, std::ldexp(1.0F, cell_bits - 15), 0} && cell_bits >= 0 &&
              cell_bits <= 6,
          "the cells must be int16, and their scale a power of two from 2^-15 to 2^-9");
  const bool projects = c.has(lstm.projection());
  // With a projection, releases of TFLite disagree on the sign of this zero point.
  require(!projects || hidden.zero == 0, "a projection's input cannot have a zero point");

  const int first_gate = lstm.first_gate(c);
  const Dim cells = lstm.cells(c);
  const Values biases = lstm.biases(c);
  const float gate_unit = std::ldexp(1.0F, kGateIntegerBits - 15);
  const Value projected = saturate16(rescaled_products(
      c, lstm.input_weights(c), x, byte_affine_of(c.declared(0)), concat(biases, 0), gate_unit));
  const Multiplier to_hidden = multiplier_of(static_cast<float>(0x1p-30 / hidden.scale));

  const auto step = [&](Value from_x, const Values& state) {
    const Value total =
        saturate16(from_x + rescaled_products(c, lstm.recurrent_weights(c), state[0], out, {}, gate_unit));
    const Values sums = split(total, 1, Shape(biases.size(), cells));
    const auto opening = [&](Lstm::Gate gate) {
      return logistic16(sums[gate - first_gate], kGateIntegerBits);
    };
    const Value forget = opening(kForget);
    const Value input = first_gate == kInput ? opening(kInput) : INT16_MAX - forget;
    const Value kept = rounding_shift(forget * cast(state[1], DType::I32), 15);
    const Value added =
        rounding_shift(input * tanh16(sums[kCandidate - first_gate], kGateIntegerBits), 15 + cell_bits);
    const Value cell =
        clipped_steps(saturate16(kept + added), steps_of(lstm.cell_clip, cell_affine.scale, DType::I16));
    const Value gate = opening(kOutput);
    Value output = hidden.requantized(gate * tanh16(cell, cell_bits), to_hidden);
    if (projects) {
      const Value sum = rescaled_products(c, {lstm.projection()}, output, hidden,
                                          c.optional(lstm.projection_bias()), out.scale);
      output = clipped_steps(out.saturated(sum),
                             steps_of(lstm.projection_clip, byte_affine_of(c.output()).scale, DType::I8));
    }
    return Values{output, cast(cell, DType::I16)};
  };
  return recur({projected, lstm.start(c, x.dim(0))}, step);
}

}  // namespace ingot::tflite
