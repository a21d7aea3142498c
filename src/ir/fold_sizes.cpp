// Arithmetic on small tensors of Dims, which makes Shape -> Slice -> Pack -> Reshape disappear.
#include <algorithm>
#include <numeric>

#include "ir/builder.h"
#include "ir/fold.h"

namespace ingot {
namespace {

constexpr int64_t kMostSizes = 256;

using Dims = std::vector<Dim>;

std::optional<Dim> compare(ScalarOp op, const Dim& a, const Dim& b) {
  const Dim bound = op == ScalarOp::Less ? b - 1 : b;
  if (surely_at_most(bound + 1, a)) return 0;
  if (op != ScalarOp::Equal) return surely_at_most(a, bound) ? std::optional<Dim>(1) : std::nullopt;
  if (a == b) return 1;
  return surely_at_most(a + 1, b) ? std::optional<Dim>(0) : std::nullopt;
}

std::optional<Dim> compute(ScalarOp op, const Dims& operands) {
  const Dim& a = operands.front();
  const Dim& b = operands.back();
  const bool plain_division = surely_at_most(0, a) && surely_at_most(0, b) && b != 0;
  switch (op) {
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div: return plain_division ? floor_div(a, b) : exact_div(a, b);
    case ScalarOp::Rem: return plain_division ? std::optional(floor_mod(a, b)) : std::nullopt;
    case ScalarOp::Max: return max(a, b);
    case ScalarOp::Min: return min(a, b);
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return max(a, -a);
    case ScalarOp::Cast: return a;
    case ScalarOp::Equal:
    case ScalarOp::Less:
    case ScalarOp::LessEqual: return compare(op, a, b);
    case ScalarOp::Select: return a == 0 ? b : operands[1];
    default: return std::nullopt;
  }
}

std::optional<Dims> compute_each(ScalarOp op, const std::vector<Dims>& operands) {
  Dims results;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    Dims arguments;
    for (const Dims& operand : operands) arguments.push_back(operand[i]);
    const std::optional<Dim> result = compute(op, arguments);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

std::optional<Dims> compute_all(const Primitive& primitive, const Values& operands,
                                const std::vector<Dims>& elements, const Type& type) {
  if (const auto* op = std::get_if<Elementwise>(&primitive)) {
    return op->op == ScalarOp::Cast && type.dtype == DType::Bool ? std::nullopt
                                                                 : compute_each(op->op, elements);
  }
  if (const auto* reduce = std::get_if<Reduce>(&primitive); reduce && product(type.shape) == 1) {
    Dim total = elements[0][0];
    for (const Dim& element : part(elements[0], 1)) total = compute(reduce->op, {total, element}).value_or(0);
    return Dims{total};
  }
  const auto sources = sources_of_elements(primitive, operands, type);
  if (!sources) return std::nullopt;
  Dims pool;
  for (const Dims& own : elements) pool = joined(pool, own);
  Dims moved;
  for (const int64_t source : *sources) moved.push_back(pool[source]);
  return moved;
}

}  // namespace

bool may_hold_sizes(const Shape& shape) { return is_static(shape) && product(shape).value() <= kMostSizes; }

// Moves the elements' numbers with the primitive's own evaluation.
std::optional<std::vector<int64_t>> sources_of_elements(const Primitive& primitive, const Values& operands,
                                                        const Type& type) {
  const auto* view = std::get_if<View>(&primitive);
  const bool indexed = std::holds_alternative<Gather>(primitive);
  if (!(view && is_static(view->starts)) && !indexed && !std::holds_alternative<Reshape>(primitive) &&
      !std::holds_alternative<Concat>(primitive))
    return std::nullopt;
  std::vector<Tensor> numbered;
  int64_t before = 0;
  for (const Value operand : operands) {
    std::vector<int64_t> numbers(product(operand.shape()).value());
    std::iota(numbers.begin(), numbers.end(), before);
    before += std::ssize(numbers);
    if (indexed && !numbered.empty()) {
      const std::optional<Dims> indices = known_sizes(operand);
      if (!indices || !is_static(*indices)) return std::nullopt;
      numbers = extents_of(*indices);
    }
    numbered.push_back(Tensor::from_integers(DType::I64, extents_of(operand.shape()), numbers));
  }
  return evaluate(primitive, numbered, DType::I64, extents_of(type.shape)).integers();
}

std::optional<Dims> known_sizes(Value value) {
  if (const auto* sizes = value.as<Sizes>()) return sizes->elements;
  if (is_float(value.dtype()) || !may_hold_sizes(value.shape())) return std::nullopt;
  const std::optional<Tensor> tensor = known_tensor(value);
  return tensor ? std::optional(shape_of(tensor->integers())) : std::nullopt;
}

Value fold_sizes(const Primitive& primitive, const Values& operands, const Type& type) {
  const bool holds_sizes = type.dtype == DType::I32 || type.dtype == DType::I64 || type.dtype == DType::Bool;
  if (!holds_sizes || !may_hold_sizes(type.shape) || product(type.shape) == 0 ||
      std::ranges::none_of(operands, [](Value operand) { return operand.as<Sizes>() != nullptr; })) {
    return {};
  }
  std::vector<Dims> elements;
  for (const Value operand : operands) {
    const std::optional<Dims> known = known_sizes(operand);
    if (!known) return {};
    // Huge constants, such as a slice's open end, may only be compared and moved: sums with them would
    // overflow.
    const auto* op = std::get_if<Elementwise>(&primitive);
    const bool arithmetic = op && op->op <= ScalarOp::Rem;
    if (arithmetic && std::ranges::any_of(*known, [](const Dim& d) {
          return d.constant_term() > limits::kAxisSize || d.constant_term() < -limits::kAxisSize;
        })) {
      return {};
    }
    elements.push_back(*known);
  }
  std::optional<Dims> result = compute_all(primitive, operands, elements, type);
  if (!result) return {};
  for (Dim& element : *result) {
    if (element.is_constant()) element = wrap_to(type.dtype, element.value());
  }
  const Extents shape = extents_of(type.shape);
  if (is_static(*result))
    return Builder::current().add(Constant{Tensor::from_integers(type.dtype, shape, extents_of(*result))},
                                  {});
  return Builder::current().add(Sizes{type.dtype, shape, *result}, {});
}

}  // namespace ingot
