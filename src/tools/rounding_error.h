#pragma once

#include "ir/graph.h"

namespace ingot {

// Random errors are this much larger than real ones, so that a few samples cover them.
constexpr double kErrorGain = 4;

// Whose rounding is imitated.
enum class Arithmetic {
  Ingot,
  AnyRuntime,  // Others compute sigmoid, erfc, expm1 and log1p to an absolute error, not a relative one.
};

// One of the ways in which a correct program might round.
struct Rounding {
  enum class Kind {
    // Each op rounds its exact result once.
    Nearest,
    // Each op errs at random, but comparisons and casts decide as they did under Nearest. Exact sums err too,
    // because a pass may move a scale into them. With an odd seed equal values err alike, as in a flat image.
    Smooth,
    // Each inexact op errs at random, and decisions follow. Seeds 2n and 2n + 1 err in opposite directions,
    // so that one of them crosses a threshold that is near.
    Deciding,
  };
  Kind kind = Kind::Nearest;
  unsigned seed = 0;
  Arithmetic arithmetic = Arithmetic::Ingot;
};

// The relative error of one rounding to a float type. For float64 it is four times that, since the evaluator
// that measures the error rounds as much.
double rounding_unit(DType dtype);

// Whether the least change of an operand can make the node's result jump.
bool is_decision(const Node& node);

// The node's result in float64, moved by a few times what rounding could move it, and kept to the range of
// its own type. `step` tells the steps of a loop apart.
Tensor evaluate_rounded(const Node& node, const Evaluation& context, const Rounding& rounding, int64_t step);

}  // namespace ingot
