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

}  // namespace ingot
