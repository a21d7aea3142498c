#pragma once

#include <concepts>

#include "ir/graph.h"

// The primitives as functions that add to the current Builder, with NumPy's broadcasting and negative axes.
namespace ingot {

// Sizes and values that a model must fix. Each throws an Error whose needs tell what would fix it.
Tensor constant_of(Value value);
std::vector<int64_t> integers_of(Value value);
int64_t integer_of(Value value);
std::vector<Dim> dims_of(Value value);
Dim dim_of(Value value);
// Where run-time sizes decide, these become conditions of the path being built.
void require_equal(const Dim& a, const Dim& b, std::string_view what);
void require_at_most(const Dim& a, const Dim& b, std::string_view what);
// Settles whether a size that is 1 or 0 is 1, where one graph cannot serve both, as when a rank depends on
// it. What is built from now on is for the sizes with that outcome. `what` tells what depends on it.
bool decide(const Dim& holds, std::string_view what);
// Likewise for the condition of a branch, which must not depend on data.
bool outcome_of(Value condition);

// Makes the call's status 1 unless every element is true. `cause` says what a false one means.
void check_that(Value holds, std::string cause);

int normalize_axis(int64_t axis, int rank);
Axes normalize_axes(const std::vector<int64_t>& axes, int rank);

Value constant(const Tensor& tensor);
Value scalar(DType dtype, double value);
Value integer_scalar(DType dtype, int64_t value);
Value size_scalar(const Dim& size, DType dtype);
Value size_vector(const std::vector<Dim>& sizes, DType dtype);
Value full(const Type& type, double value);
Value zeros(const Type& type);
Value iota(DType dtype, const Dim& extent);
// The positions along one axis, shaped to broadcast against `shape`.
Value positions_along(const Shape& shape, int axis, DType dtype = DType::I32);

Value reshape(Value x, const Shape& shape);
Value flatten(Value x);
Value expand_dims(Value x, int axis);
Value squeeze(Value x, int axis);
Value transpose(Value x, const Axes& order);
Value move_axis(Value x, int from, int to);
// Where different run-time axes meet, either may turn out to be 1.
Shape broadcast_shapes(const Shape& a, const Shape& b);
Value broadcast_to(Value x, const Shape& shape);
Value slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step = 1);
// One position along an axis, which leaves the shape.
Value take(Value x, int axis, const Dim& position);
Value reverse(Value x, int axis);
Value view(Value x, const View& view);
Value concat(const Values& parts, int axis);
// Joins along a new axis.
Value stack(const Values& parts, int axis);

Value elementwise(ScalarOp op, const Values& operands);
Value cast(Value x, DType dtype);
Value bitcast(Value x, DType dtype);

Value reduce(ScalarOp op, Value x, Axes axes, bool keep_dims = false);
Value scan(ScalarOp op, Value x, int axis);
// Labels are any integers; those missing from `result` are summed over.
Value contract(Value a, const Axes& a_labels, Value b, const Axes& b_labels, const Axes& result);
Value gather(Value data, const Values& indices, int axis, int batch_rank = 0);
Value scatter(Value data, Value updates, const Values& indices, std::optional<ScalarOp> combine, int axis = 0,
              int batch_rank = 0);
Value top_k_positions(Value keys, const Dim& k);

// Builds only the branch that is taken if the condition is constant.
Values branch(Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false);
// Runs body(step, carried) for step = 0, 1, ..., count - 1. The step is an int64 scalar.
Values repeat(const Dim& count, const Values& initial,
              const std::function<Values(Value, const Values&)>& body);

// An elementwise operand: a value, or a number that takes the type of the other operand.
class Operand {
 public:
  Operand(Value value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number)  // NOLINT(google-explicit-constructor)
      : real_(static_cast<double>(number)),
        integer_(std::integral<Number> ? static_cast<int64_t>(number) : 0),
        whole_(std::integral<Number>) {}

  Value beside(const Operand& other) const;

 private:
  Value value_;
  double real_ = 0;
  int64_t integer_ = 0;
  bool whole_ = false;
};

Value elementwise(ScalarOp op, const Operand& a, const Operand& b);
Value select(Value condition, const Operand& if_true, const Operand& if_false);

inline Value operator+(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Sub, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Mul, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Div, a, b); }
inline Value operator%(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Rem, a, b); }
inline Value operator&(const Operand& a, const Operand& b) { return elementwise(ScalarOp::And, a, b); }
inline Value operator|(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Or, a, b); }
inline Value operator^(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Xor, a, b); }
inline Value operator<<(const Operand& a, const Operand& b) { return elementwise(ScalarOp::ShiftLeft, a, b); }
inline Value operator>>(const Operand& a, const Operand& b) {
  return elementwise(ScalarOp::ShiftRight, a, b);
}
inline Value operator<(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Less, a, b); }
inline Value operator<=(const Operand& a, const Operand& b) { return elementwise(ScalarOp::LessEqual, a, b); }
inline Value operator>(const Operand& a, const Operand& b) { return b < a; }
inline Value operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Value operator-(Value x) { return elementwise(ScalarOp::Neg, {x}); }
inline Value operator~(Value x) { return elementwise(ScalarOp::Not, {x}); }
inline Value equal(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Equal, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Max, a, b); }
inline Value minimum(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Min, a, b); }
inline Value pow(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Pow, a, b); }
inline Value atan2(const Operand& a, const Operand& b) { return elementwise(ScalarOp::Atan2, a, b); }
inline Value abs(Value x) { return elementwise(ScalarOp::Abs, {x}); }
inline Value floor(Value x) { return elementwise(ScalarOp::Floor, {x}); }
inline Value round_even(Value x) { return elementwise(ScalarOp::RoundEven, {x}); }
inline Value sqrt(Value x) { return elementwise(ScalarOp::Sqrt, {x}); }
inline Value exp(Value x) { return elementwise(ScalarOp::Exp, {x}); }
inline Value expm1(Value x) { return elementwise(ScalarOp::Expm1, {x}); }
inline Value log(Value x) { return elementwise(ScalarOp::Log, {x}); }
inline Value log1p(Value x) { return elementwise(ScalarOp::Log1p, {x}); }
inline Value tanh(Value x) { return elementwise(ScalarOp::Tanh, {x}); }
inline Value sigmoid(Value x) { return elementwise(ScalarOp::Sigmoid, {x}); }
inline Value erf(Value x) { return elementwise(ScalarOp::Erf, {x}); }
inline Value erfc(Value x) { return elementwise(ScalarOp::Erfc, {x}); }
inline Value sin(Value x) { return elementwise(ScalarOp::Sin, {x}); }
inline Value cos(Value x) { return elementwise(ScalarOp::Cos, {x}); }
inline Value sum(Value x, const Axes& axes, bool keep_dims = false) {
  return reduce(ScalarOp::Add, x, axes, keep_dims);
}

}  // namespace ingot
