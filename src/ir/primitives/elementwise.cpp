#include <algorithm>

#include "ir/primitives.h"
#include "support/error.h"

namespace ingot {
namespace {

template <class T, class Combine>
void combine_each(const Tensor& a, const Tensor& b, Tensor& result, Combine combine) {
  const auto* left = reinterpret_cast<const T*>(a.data());
  std::transform(left, left + a.size(), reinterpret_cast<const T*>(b.data()),
                 reinterpret_cast<T*>(result.data()), combine);
}

// Weights are scaled again whenever they are read, so that arithmetic gets bare loops.
bool combine_quickly(const ScalarOpInfo& info, const Tensor& a, const Tensor& b, Tensor& result) {
  const DType dtype = result.dtype();
  if (info.arity != 2 || a.dtype() != dtype || b.dtype() != dtype || !a.is_dense() || !b.is_dense())
    return false;
  if (dtype == DType::F32) {
    combine_each<float>(a.loaded(), b.loaded(), result,
                        [&](float x, float y) { return static_cast<float>(info.on_reals(x, y)); });
  } else if (dtype == DType::I32) {
    combine_each<int32_t>(a.loaded(), b.loaded(), result, [&](int32_t x, int32_t y) {
      return static_cast<int32_t>(info.on_integers(x, y, dtype));
    });
  }
  return dtype == DType::F32 || dtype == DType::I32;
}

}  // namespace

Type Elementwise::infer(const std::vector<Type>& operands) const {
  const ScalarOpInfo& info = info_of(op);
  expect(std::ssize(operands) == info.arity, "an elementwise op has a fixed number of operands");
  const Type& last = operands.back();
  for (const Type& operand : operands) {
    require(operand.shape == last.shape, "{} of the shapes {} and {}", info.name, operand.shape, last.shape);
  }
  if (op == ScalarOp::Cast || op == ScalarOp::Bitcast) {
    expect(from == last.dtype, "a cast names its operand's type");
    require(
        op == ScalarOp::Cast || (size_of(from) == size_of(to) && from != DType::Bool && to != DType::Bool),
        "cannot read {} bits as {}", from, to);
    return {to, last.shape};
  }
  if (op == ScalarOp::MulAddHigh) {
    for (const Type& operand : operands) expect(operand.dtype == DType::I32, "mul_add_high takes int32");
    return last;
  }
  const DType first = operands[op == ScalarOp::Select ? 1 : 0].dtype;
  require(first == last.dtype, "{} of the types {} and {}", info.name, first, last.dtype);
  if (op == ScalarOp::Select) {
    require(operands[0].dtype == DType::Bool, "a condition must be bool, not {}", operands[0].dtype);
    return last;
  }
  require(info.accepts(last.dtype), "{} is not defined for {}", info.name, last.dtype);
  return {info.gives_bool ? DType::Bool : last.dtype, last.shape};
}

Tensor Elementwise::evaluate(const Evaluation& context) const {
  const Tensor& a = context.operands.front();
  const Tensor& b = context.operands.back();
  if (op == ScalarOp::Cast) return a.cast(context.dtype);
  if (op == ScalarOp::Bitcast) return a.cast(from).reinterpreted(to).cast(context.dtype);

  const ScalarOpInfo& info = info_of(op);
  const Tensor& middle = context.operands[context.operands.size() / 2];
  Tensor result(context.dtype, context.shape);
  if (combine_quickly(info, a, b, result)) return result;
  walk<4>(context.shape, {result.strides(), a.strides(), b.strides(), middle.strides()}, [&](const auto& at) {
    if (op == ScalarOp::Select) {
      a.integer(at[1]) ? result.set_element(at[0], middle, at[3]) : result.set_element(at[0], b, at[2]);
    } else if (op == ScalarOp::MulAddHigh) {
      const auto addend = static_cast<uint32_t>(b.integer(at[2]));
      result.set_integer(at[0], (a.integer(at[1]) * middle.integer(at[3]) + addend) >> 32);
    } else if (is_float(a.dtype())) {
      result.set_real(at[0], info.on_reals(a.real(at[1]), b.real(at[2])));
    } else {
      result.set_integer(at[0], info.on_integers(a.integer(at[1]), b.integer(at[2]), a.dtype()));
    }
  });
  return result;
}

std::string Elementwise::attributes() const { return std::string(info_of(op).name); }

}  // namespace ingot
