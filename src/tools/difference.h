#pragma once

#include "ir/tensor.h"

namespace ingot {

// The element of a tensor that is furthest from a reference.
struct Difference {
  // Its error, over its own magnitude or the reference's typical one if that is larger. Infinite if the two
  // cannot be compared.
  double relative = 0;
  int64_t position = 0;  // Negative if the shapes or types differ.
  double found = 0, wanted = 0;
  bool exact = false;  // The type allows no error at all.

  bool within(double tolerance) const { return relative <= (exact ? 0 : tolerance); }
  std::string text() const;
};

// A reference may be of a wider float type.
bool are_comparable(const Tensor& found, const Tensor& wanted);

// The median of the magnitudes that are finite and not 0, or 0 if there are none. A few huge elements do not
// move it.
double typical_magnitude(const Tensor& tensor);

// False of an empty tensor.
bool is_all_nan(const Tensor& tensor);

// How far apart the elements at one position of two dense tensors are. It is 0 for two NaNs, at least 1 for
// unequal integers, and infinite if just one is finite or they are not of one kind.
double error_at(const Tensor& found, const Tensor& wanted, int64_t position);

Difference difference(const Tensor& found, const Tensor& wanted);

}  // namespace ingot
