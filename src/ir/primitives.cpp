#include "ir/primitives.h"

#include "support/error.h"

namespace ingot {
namespace {

template <class T>
constexpr bool kHasRegions = std::is_same_v<T, If> || std::is_same_v<T, Loop>;

template <class Result, class Call>
Result on_plain_primitive(const Primitive& primitive, Call call) {
  return std::visit(
      [&]<class T>(const T& op) -> Result {
        if constexpr (kHasRegions<T>) {
          throw InternalError("control flow is defined by its regions");
        } else {
          return call(op);
        }
      },
      primitive);
}

}  // namespace

Type infer(const Primitive& primitive, const std::vector<Type>& operands) {
  return on_plain_primitive<Type>(primitive, [&](const auto& op) { return op.infer(operands); });
}

Tensor evaluate(const Primitive& primitive, const Evaluation& context) {
  return on_plain_primitive<Tensor>(primitive, [&](const auto& op) { return op.evaluate(context); });
}

Tensor evaluate(const Primitive& primitive, const std::vector<Tensor>& operands, DType dtype, Extents shape) {
  bool failed = false;
  return evaluate(primitive, {operands, dtype, std::move(shape), {}, failed});
}

std::string describe(const Primitive& primitive) {
  return std::visit(
      []<class T>(const T& op) {
        if constexpr (kHasRegions<T>) {
          return std::string(T::kName);
        } else {
          return fmt::format("{}<{}>", T::kName, op.attributes());
        }
      },
      primitive);
}

}  // namespace ingot
