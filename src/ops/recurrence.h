#pragma once

#include "ir/ops.h"

// Recurrent layers as loops.
namespace ingot {

// Maps one step's input [batch, features] and the states [batch, units] to the next states.
using Cell = std::function<Values(Value input, const Values& states)>;

struct Recurrence {
  Value inputs;  // [batch, steps, features].
  Values states;
  bool backwards = false;
  Value lengths;  // Optional, [batch]. Steps beyond them keep the states and give zeros.
  bool keeps_history = true;
};

struct Recurred {
  Values states;
  Value history;  // The first state after each step, [batch, steps, units], if it is kept.
};

Recurred recur(const Recurrence& recurrence, const Cell& cell);

// The gates and the memory of an LSTM on real numbers.
struct LstmCell {
  enum Gate : uint8_t { kInput, kForget, kCandidate, kOutput };

  std::function<Value(Gate, Value sum)> activate;
  std::function<Value(Value)> activate_memory;
  std::array<Value, 4> peepholes;  // By gate, for those that see the memory.
  std::optional<Gate> coupled;     // The input or the forget gate, if it is one minus the other.
  float memory_bound = 0;          // 0 for none.

  // Gives the output and the next memory. `sum_of` gives a gate's products with the input and the last
  // output.
  Values step(const std::function<Value(Gate)>& sum_of, Value memory) const;
};

}  // namespace ingot
