#pragma once

#include <set>

#include "import/axes.h"

namespace ingot {

// An array in an input's type, if both are floats or both integers; any other is returned as it is. Throws an
// Error if an integer does not fit.
Tensor converted_input(const std::string& name, const Tensor& array, DType dtype);

// Turns a model's inputs into values, applying --feed shapes, --dim and --const in the same way for every
// format.
class InputDeclarer {
 public:
  explicit InputDeclarer(const ImportOptions& options, LeadingAxes leading = {})
      : options_(options), axes_(options, std::move(leading)) {}

  // A Parameter, or a Constant if the input is fixed. Throws an Error that asks for --feed if its rank is
  // unknown.
  Value declare(const std::string& name, DType dtype, const DeclaredShape& declared);
  bool is_fixed(const std::string& name) const {
    return options_.consts.contains(name) || options_.values.contains(name);
  }

  InputAxes& axes() { return axes_; }

  // Throws an Error if a --dim or --const named nothing that was declared.
  void check_options_used() const;

 private:
  const ImportOptions& options_;
  InputAxes axes_;
  std::set<std::string> inputs_;
};

}  // namespace ingot
