#pragma once

#include <set>

#include "import/import.h"

namespace ingot {

// An array in an input's type, if both are floats or both integers; any other is returned as it is. Throws an
// Error if an integer does not fit.
Tensor converted_input(const std::string& name, const Tensor& array, DType dtype);

// Turns a model's inputs into values, applying --feed shapes, --dim and --const in the same way for every
// format.
class InputDeclarer {
 public:
  explicit InputDeclarer(const ImportOptions& options) : options_(options) {}

  // A Parameter, or a Constant if the input is fixed. Throws an Error that asks for --feed if its rank is
  // unknown.
  Value declare(const std::string& name, DType dtype, const DeclaredShape& declared);
  bool is_fixed(const std::string& name) const {
    return options_.consts.contains(name) || options_.values.contains(name);
  }

  // Takes in what an import showed about the axes: that two are one, or that one has a least size. Returns
  // true if that is news, in which case importing again gives a better graph.
  bool learn(const std::vector<std::pair<Dim, Dim>>& equations, const std::vector<Dim>& conditions);

  // Those of the inputs declared since it was last called.
  AxisSources take_axis_sources() { return std::exchange(axis_sources_, {}); }

  // Throws an Error if a --dim or --const named nothing that was declared.
  void check_options_used() const;

 private:
  Dim size_of_axis(const std::string& input, size_t position, const DeclaredAxis& axis);
  std::string representative(std::string axis) const;

  const ImportOptions& options_;
  std::map<std::string, std::string> same_as_;
  std::map<std::string, int64_t> least_;
  std::set<std::string> inputs_, axes_, invented_axes_;
  AxisSources axis_sources_;
};

}  // namespace ingot
