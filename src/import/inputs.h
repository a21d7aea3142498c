#pragma once

#include <set>

#include "import/axes.h"

namespace ingot {

// An array in an input's type, if both are floats or both integers; any other is returned as it is. Throws an
// Error if an integer does not fit.
Tensor converted_input(const std::string& name, const Tensor& array, DType dtype);

// For a tensor from the middle of a model that becomes an input. A derived size becomes an unnamed axis.
DeclaredShape as_declared(const Shape& shape);

// Turns a model's inputs into values, applying --feed shapes, --dim and --const in the same way for every
// format.
class InputDeclarer {
 public:
  explicit InputDeclarer(const ImportOptions& options, LeadingAxes leading = {})
      : options_(options), axes_(options, std::move(leading)) {}

  // A Parameter, or a Constant if the input is fixed. Throws an Error that asks for --feed if its rank is
  // unknown.
  Value declare(const std::string& name, DType dtype, const DeclaredShape& declared);

  InputAxes& axes() { return axes_; }

  // Throws an Error if a --dim or --const named nothing that was declared.
  void check_options_used() const;

 private:
  const ImportOptions& options_;
  InputAxes axes_;
  std::set<std::string> inputs_;
};

}  // namespace ingot
