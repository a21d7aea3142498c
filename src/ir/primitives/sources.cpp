// Primitives without operands.
#include "ir/primitives.h"
#include "support/error.h"

namespace ingot {

Type Parameter::infer(const std::vector<Type>&) const { return type; }
Tensor Parameter::evaluate(const Evaluation&) const { throw InternalError("a parameter was given no value"); }
std::string Parameter::attributes() const { return input_name; }

Type Constant::infer(const std::vector<Type>&) const { return {value.dtype(), shape_of(value.shape())}; }
Tensor Constant::evaluate(const Evaluation& context) const {
  return (value.is_outsized() ? value : value.loaded()).cast(context.dtype);
}
std::string Constant::attributes() const { return value.text(); }

Type Sizes::infer(const std::vector<Type>&) const {
  expect(is_integer(dtype) && product(shape) == std::ssize(elements),
         "sizes are integers that fill their shape");
  return {dtype, shape_of(shape)};
}

Tensor Sizes::evaluate(const Evaluation& context) const {
  return Tensor::from_integers(dtype, shape, extents_of(elements, context.sizes));
}

std::string Sizes::attributes() const { return to_string(elements); }

Type Iota::infer(const std::vector<Type>&) const {
  expect(is_integer(dtype), "an iota counts in integers");
  return {dtype, {extent}};
}

Tensor Iota::evaluate(const Evaluation& context) const {
  Tensor result(dtype, context.shape);
  for (int64_t i = 0; i < context.shape[0]; ++i) result.set_integer(i, i);
  return result;
}

std::string Iota::attributes() const { return extent.text(); }

}  // namespace ingot
