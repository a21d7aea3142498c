#include "ir/size_number.h"

#include <bit>
#include <cmath>

namespace ingot {
namespace {

using Form = SizeNumber::Form;

constexpr int64_t kLargestDivisor = 1 << 16;

bool is_computed(DType dtype) {
  return dtype == DType::Bool || dtype == DType::I32 || dtype == DType::I64 || dtype == DType::F32 ||
         dtype == DType::F64;
}

Dim magnitude(const Dim& x) { return max(x, -x); }

Dim truncated_div(const Dim& a, const Dim& b) { return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b); }

Dim rounded_to(DType dtype, const Dim& bits) {
  return dtype == DType::F32 ? float_op(FloatOp::ToSingle, bits) : bits;
}

SizeNumber from_bits(const Dim& bits, int sign) { return {bits, 1, Form::Bits, sign}; }

SizeNumber as_bits(const SizeNumber& x, DType dtype) {
  if (x.form == Form::Bits) return x;
  Dim bits = float_op(FloatOp::FromInteger, x.value);
  if (x.divisor != 1) bits = float_op(FloatOp::Div, bits, float_op(FloatOp::FromInteger, x.divisor));
  const int sign = surely_at_most(0, x.value) ? 1 : surely_at_most(x.value, -1) ? -1 : 0;
  return from_bits(x.form == Form::Exact ? bits : rounded_to(dtype, bits), sign);
}

SizeNumber negated(const SizeNumber& x) {
  return from_bits(float_op(FloatOp::Mul, x.value, std::bit_cast<int64_t>(-1.0)), -x.sign);
}

SizeNumber lesser_of(const SizeNumber& a, const SizeNumber& b) {
  return from_bits(float_op(FloatOp::Min, a.value, b.value), a.sign == b.sign ? a.sign : 0);
}

SizeNumber greater_of(const SizeNumber& a, const SizeNumber& b) {
  return negated(lesser_of(negated(a), negated(b)));
}

Dim less_than(const SizeNumber& a, const SizeNumber& b) { return float_op(FloatOp::Less, a.value, b.value); }

SizeNumber constant_bits(double real) {
  return from_bits(std::bit_cast<int64_t>(real), std::signbit(real) ? -1 : 1);
}

// Such as the infinity and the ends of a type that composites test for.
bool is_beyond_sizes(const SizeNumber& x) {
  return x.form == Form::Bits && x.value.is_constant() &&
         std::fabs(std::bit_cast<double>(x.value.value())) >= kFloatSizeLimit;
}

std::optional<SizeNumber> whole(const std::optional<Dim>& value) {
  return value ? std::optional(SizeNumber{*value}) : std::nullopt;
}

std::optional<SizeNumber> chosen(const Dim& condition, const SizeNumber& a, const SizeNumber& b,
                                 DType dtype) {
  if (condition.is_constant()) return condition == 0 ? b : a;
  if (a.form == Form::Exact && b.form == Form::Exact) {
    const Dim divisor = max(a.divisor, b.divisor);
    return SizeNumber{
        select(condition, a.value * floor_div(divisor, a.divisor), b.value * floor_div(divisor, b.divisor)),
        divisor};
  }
  if (!a.value.is_constant() || !b.value.is_constant()) return std::nullopt;
  return from_bits(select(condition, as_bits(a, dtype).value, as_bits(b, dtype).value), 0);
}

}  // namespace

// A whole number is taken to fit a float's digits if it does for long axes. Longer ones are then refused.
bool SizeArithmetic::fits(const Dim& whole, DType dtype) {
  const int64_t largest = (int64_t{1} << (dtype == DType::F32 ? 24 : 53)) - 1;
  if (whole.magnitude_is_at_most(largest)) return true;
  const std::vector<Dim> axes = whole.variables();
  if (axes.empty() || axes.size() > 4) return false;
  AxisSizes sizes;
  for (const Dim& axis : axes)
    sizes[axis.text()] = std::clamp<int64_t>(axes.size() == 1 ? 1 << 22 : 1 << 11, axis.least(), axis.most());
  if (std::abs(whole.evaluate(sizes)) > largest) return false;
  slacks_.insert(slacks_.end(), {largest - whole, largest + whole});
  return true;
}

std::optional<SizeNumber> SizeArithmetic::element_of(const Tensor& dense, int64_t position) {
  if (!is_computed(dense.dtype())) return std::nullopt;
  if (!is_float(dense.dtype())) return SizeNumber{dense.integer(position)};
  const double real = dense.real(position);
  for (int64_t divisor = 1; divisor <= kLargestDivisor && std::fabs(real) <= limits::kAxisSize;
       divisor *= 2) {
    const double scaled = real * static_cast<double>(divisor);
    if (scaled == std::floor(scaled)) return SizeNumber{static_cast<int64_t>(scaled), divisor};
  }
  return std::isnan(real) ? std::nullopt : std::optional(constant_bits(real));
}

// That also rules out NaN.
void SizeArithmetic::require_within_sizes(const SizeNumber& bits) {
  constexpr auto kLimit = static_cast<double>(kFloatSizeLimit);
  slacks_.push_back(less_than(bits, constant_bits(kLimit)) - 1);
  if (bits.sign <= 0) slacks_.push_back(less_than(constant_bits(-kLimit), bits) - 1);
}

std::optional<Dim> SizeArithmetic::on_integers(ScalarOp op, const Dim& a, const Dim& b) {
  switch (op) {
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div:
    case ScalarOp::Rem: {
      const int sign = b.most() < 0 ? -1 : 1;
      slacks_.push_back(b * sign - 1);
      const Dim times = exact_div(a, b).value_or(truncated_div(a * sign, b * sign));
      return op == ScalarOp::Div ? times : a - times * b;
    }
    case ScalarOp::Max: return max(a, b);
    case ScalarOp::Min: return min(a, b);
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return magnitude(a);
    case ScalarOp::Equal: return is_equal(a, b);
    case ScalarOp::Less: return 1 - is_at_most(b, a);
    case ScalarOp::LessEqual: return is_at_most(a, b);
    default: return std::nullopt;
  }
}

std::optional<SizeNumber> SizeArithmetic::quotient(DType dtype, const SizeNumber& a, const SizeNumber& b) {
  const Dim dividend = a.value * b.divisor;
  const Dim divisor = b.value * a.divisor;
  if (divisor == 0 || !surely_at_most(0, divisor) || !fits(dividend, dtype) || !fits(divisor, dtype))
    return std::nullopt;
  slacks_.push_back(divisor - 1);
  if (const std::optional<Dim> times = exact_div(dividend, divisor)) return SizeNumber{*times};
  const bool is_exact = divisor.is_constant() && divisor.value() <= kLargestDivisor &&
                        std::has_single_bit(static_cast<uint64_t>(divisor.value()));
  return SizeNumber{dividend, divisor, is_exact ? Form::Exact : Form::Quotient};
}

std::optional<SizeNumber> SizeArithmetic::on_ratios(ScalarOp op, DType dtype, const SizeNumber& a,
                                                    const SizeNumber& b) {
  if (a.form == Form::Bits || b.form == Form::Bits) return std::nullopt;
  if (op == ScalarOp::Neg) return SizeNumber{-a.value, a.divisor, a.form};
  if (op == ScalarOp::Floor) return SizeNumber{floor_div(a.value, a.divisor)};
  if (a.form != Form::Exact || b.form != Form::Exact) return std::nullopt;
  if (op == ScalarOp::RoundEven && a.divisor == 1) return a;
  if (op == ScalarOp::Div) return quotient(dtype, a, b);
  if (op == ScalarOp::Rem && (a.divisor != 1 || b.divisor != 1)) return std::nullopt;
  const Dim divisor = op == ScalarOp::Mul ? a.divisor * b.divisor : max(a.divisor, b.divisor);
  const auto scaled = [&](const SizeNumber& x) {
    return op == ScalarOp::Mul ? x.value : x.value * floor_div(divisor, x.divisor);
  };
  const std::optional<Dim> value = on_integers(op, scaled(a), scaled(b));
  if (!value || info_of(op).gives_bool) return whole(value);
  if (const std::optional<Dim> times = exact_div(*value, divisor))
    return fits(*times, dtype) ? whole(times) : std::nullopt;
  const bool is_exact = divisor.value() <= kLargestDivisor && fits(*value, dtype);
  return is_exact ? std::optional(SizeNumber{*value, divisor}) : std::nullopt;
}

std::optional<SizeNumber> SizeArithmetic::on_bits(ScalarOp op, DType dtype, const SizeNumber& a,
                                                  const SizeNumber& b) {
  const auto rounded = [&](FloatOp step, int sign) {
    return from_bits(rounded_to(dtype, float_op(step, a.value, info_of(op).arity == 2 ? b.value : 0)), sign);
  };
  switch (op) {
    case ScalarOp::Add: return rounded(FloatOp::Add, a.sign == b.sign ? a.sign : 0);
    case ScalarOp::Sub: return on_bits(ScalarOp::Add, dtype, a, negated(b));
    case ScalarOp::Mul: return rounded(FloatOp::Mul, a.sign * b.sign);
    case ScalarOp::Div: return rounded(FloatOp::Div, a.sign * b.sign);
    case ScalarOp::Sqrt: return rounded(FloatOp::Sqrt, 1);
    case ScalarOp::Min: return lesser_of(a, b);
    case ScalarOp::Max: return greater_of(a, b);
    case ScalarOp::Neg: return negated(a);
    case ScalarOp::Abs: return a.sign > 0 ? a : from_bits(greater_of(a, negated(a)).value, 1);
    case ScalarOp::Floor: return from_bits(float_op(FloatOp::Floor, a.value), a.sign);
    case ScalarOp::RoundEven: return from_bits(float_op(FloatOp::RoundEven, a.value), a.sign);
    case ScalarOp::Less: return SizeNumber{less_than(a, b)};
    case ScalarOp::LessEqual: return SizeNumber{1 - less_than(b, a)};
    case ScalarOp::Equal: return SizeNumber{1 - max(less_than(a, b), less_than(b, a))};
    default: return std::nullopt;
  }
}

std::optional<SizeNumber> SizeArithmetic::converted(const SizeNumber& x, DType from, DType to) {
  if (!is_computed(to)) return std::nullopt;
  if (to == DType::Bool && x.form != Form::Bits) return whole(1 - is_equal(x.value, 0));
  if (to == DType::Bool) {
    const SizeNumber number = lesser_of(x, constant_bits(1));  // NaN becomes 1.
    return whole(max(less_than(number, constant_bits(0)), less_than(constant_bits(0), number)));
  }
  if (is_float(to)) {
    if (x.form == Form::Exact && fits(x.value, to)) return x;
    const SizeNumber bits = as_bits(x, from);
    return from_bits(rounded_to(to, bits.value), bits.sign);
  }
  if (!is_float(from) && x.value.is_constant()) return SizeNumber{wrap_to(to, x.value.value())};
  if (x.form != Form::Bits) return SizeNumber{x.divisor == 1 ? x.value : truncated_div(x.value, x.divisor)};
  require_within_sizes(x);
  return SizeNumber{float_op(FloatOp::ToInteger, x.value, x.sign > 0 ? 0 : -limits::kAxisSize)};
}

std::optional<SizeNumber> SizeArithmetic::apply(const Elementwise& op, DType dtype,
                                                const std::vector<SizeNumber>& operands) {
  const SizeNumber& a = operands.front();
  const SizeNumber& b = operands.back();
  if (op.op == ScalarOp::Cast) return converted(a, op.from, op.to);
  if (op.op == ScalarOp::Select) return chosen(a.value, operands[1], b, dtype);
  if (dtype == DType::Bool) {
    if (op.op == ScalarOp::Not) return SizeNumber{1 - a.value};
    if (op.op == ScalarOp::And) return SizeNumber{min(a.value, b.value)};
    if (op.op == ScalarOp::Or) return SizeNumber{max(a.value, b.value)};
    if (op.op == ScalarOp::Xor) return SizeNumber{1 - is_equal(a.value, b.value)};
  }
  if (!is_float(dtype)) return whole(on_integers(op.op, a.value, b.value));
  if (const std::optional<SizeNumber> exact = on_ratios(op.op, dtype, a, b)) return exact;
  const SizeNumber left = as_bits(a, dtype);
  const SizeNumber right = as_bits(b, dtype);
  const bool compares = info_of(op.op).gives_bool;
  if (!compares && op.op != ScalarOp::Min && op.op != ScalarOp::Max)
    return on_bits(op.op, dtype, left, right);
  for (const SizeNumber* side : {&a, &b}) {
    if (!side->value.is_constant() && (side->form == Form::Bits || dtype != DType::F32))
      require_within_sizes(as_bits(*side, dtype));
  }
  if (compares && left.value == right.value) return SizeNumber{op.op == ScalarOp::Less ? 0 : 1};
  if (a.value.is_constant() || !is_beyond_sizes(b)) return on_bits(op.op, dtype, left, right);
  // Any size will do in its place.
  if (compares) return on_bits(op.op, dtype, constant_bits(0), b);
  return (op.op == ScalarOp::Min) == (std::bit_cast<double>(b.value.value()) > 0) ? a : b;
}

}  // namespace ingot
