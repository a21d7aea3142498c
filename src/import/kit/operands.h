#pragma once

#include "import/kit/datum.h"

namespace ingot {

// The inputs of a node that is being lowered. Each accessor throws an Error if the node lacks what is asked
// for, and those that ask for one kind throw the Poison that they find.
template <class Datum>
class Operands {
 public:
  explicit Operands(std::vector<Datum> data) : inputs(std::move(data)) {}
  virtual ~Operands() = default;

  std::vector<Datum> inputs;

  size_t size() const { return inputs.size(); }
  bool has(size_t position) const { return position < size() && !holds<Unset>(inputs[position]); }

  const Datum& input(size_t position) const {
    require(position < size(), "input {} is missing", position);
    return inputs[position];
  }

  template <class T>
  const T& input_as(size_t position) const {
    return checked<T>(input(position), position);
  }

  Value operator[](size_t position) const { return checked<Value>(resolved(position), position); }
  // No value if the input is omitted.
  Value optional(size_t position) const { return has(position) ? (*this)[position] : Value{}; }

  Values tensors(size_t begin = 0, size_t end = SIZE_MAX) const {
    Values values;
    for (size_t i = begin; i < std::min(end, size()); ++i) values.push_back((*this)[i]);
    return values;
  }

  // The input as an op sees it that wants a tensor. A format may have references that stand for one.
  virtual Datum resolved(size_t position) const { return input(position); }

 private:
  template <class T>
  const T& checked(const Datum& datum, size_t position) const {
    require(has(position), "input {} is missing", position);
    return holds<T>(datum) ? std::get<T>(datum) : as_kind<T>(datum, fmt::format("input {}", position));
  }
};

}  // namespace ingot
