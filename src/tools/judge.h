#pragma once

#include "tools/difference.h"
#include "tools/rounding_bounds.h"

namespace ingot {

// From best to worst.
enum class Verdict {
  Agrees,
  IllConditioned,  // Rounding explains an error that is too large to be of use.
  Wrong,           // Rounding does not explain it.
};

// What is found of one output.
struct Finding {
  Verdict verdict = Verdict::Agrees;
  Difference worst;    // Among the elements with that verdict.
  int64_t count = 0;   // Of those elements.
  int64_t size = 0;    // Of the output.
  double allowed = 0;  // The error that the worst element might have had.

  std::string text() const;
};

// Judges each element of a graph's outputs, on one set of inputs, by a bound of its own.
class Judge {
 public:
  // The graph must outlive it.
  Judge(const Graph& graph, const std::vector<Tensor>& inputs, double tolerance,
        Arithmetic arithmetic = Arithmetic::Ingot)
      : bounds_(graph, inputs, arithmetic), tolerance_(tolerance) {}

  const Evaluated& exact() const { return bounds_.exact(); }

  Finding operator()(size_t output, const Tensor& found) {
    return (*this)(output, found, exact().outputs[output]);
  }
  // Against what another runtime gives.
  Finding operator()(size_t output, const Tensor& found, const Tensor& wanted);

 private:
  Finding by_bounds_so_far(size_t output, const Tensor& found, const Tensor& wanted, double typical) const;

  RoundingBounds bounds_;
  double tolerance_;
};

}  // namespace ingot
