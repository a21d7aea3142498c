#pragma once

#include "import/tensorflow/call.h"

// Branches and loops over data and resources. What they cannot carry becomes poison at the node of `site`.
namespace ingot::tensorflow {

using Branch = std::function<Data()>;

// TensorFlow's truth of a tensor: a scalar is not zero, and anything else is not empty.
Value truth_of(Value x);

// The condition is a bool scalar, or poison.
Data lower_branches(const Call& site, const Datum& condition, const Branch& if_true, const Branch& if_false);

// Lowers something whose results are used only where `guard` holds. It runs regardless, unless that could be
// seen: it writes a resource, checks an index, or loops.
Data lower_guarded(const Call& site, Value guard, const Branch& lower);

struct LoopFunctions {
  std::function<Datum(const Data&)> condition;
  std::function<Data(const Data&)> body;
};
Data lower_loop(const Call& site, const Data& initial, const LoopFunctions& loop);

}  // namespace ingot::tensorflow
