#pragma once

#include "import/tflite/call.h"
#include "ops/recurrence.h"

// What the LSTMs on real numbers and on integers share.
namespace ingot::tflite {

// Where the inputs of one LSTM are, and its options.
struct Lstm {
  using Gate = LstmCell::Gate;
  using enum LstmCell::Gate;

  int peephole(Gate gate) const { return first + 8 + std::min<int>(gate, 2); }  // kCandidate has none.

  int projection() const { return first + 15; }
  int projection_bias() const { return first + 16; }
  int norm(Gate gate) const { return state + 2 + gate; }

  // Without weights for the input gate, it is one minus the forget gate.
  int first_gate(const Call& c) const { return c.has(first) ? kInput : kForget; }
  // These give one entry for each gate that has weights.
  Indices input_weights(const Call& c) const { return axis_range(first + first_gate(c), first + 4); }
  Indices recurrent_weights(const Call& c) const { return axis_range(first + 4 + first_gate(c), first + 8); }
  Values biases(const Call& c) const;

  Dim cells(const Call& c) const { return c[first + kOutput].dim(0); }
  Values start(const Call& c, const Dim& batch) const;

  schema::Activation activation;
  float cell_clip, projection_clip;
  bool asymmetric;
  int first = 1;
  int state = 18;  // The last output, and after it the cells.
  bool may_normalize = true;
};

// With int8 inputs and weights, and int16 gates and cells. x is [batch, steps, features].
Recurred run_integer_lstm(const Call& c, const Lstm& lstm, Value x);

}  // namespace ingot::tflite
