#include "codegen/elementwise.h"

#include <algorithm>
#include <cmath>

#include "codegen/maths/maths.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

// For a divisor that is neither 0 nor, with the least dividend, -1.
Vec defined_quotient(const Vec& a, const Vec& b) {
  if (a.lanes == 1 || size_of(a.dtype) == 8 || known_constant(b)) return a / b;
  // Vectors have no integer division, and a float quotient with bits to spare truncates to the same result.
  const DType real = size_of(a.dtype) == 4 ? DType::F64 : DType::F32;
  return convert(convert(a, real) / convert(b, real), a.dtype);
}

Vec integer_quotient(const Vec& a, const Vec& b) {
  const Vec by_zero = equal(b, 0);
  if (!is_signed(a.dtype)) return select(by_zero, 0, defined_quotient(a, select(by_zero, 1, b)));
  const Vec negates = equal(b, -1);
  return select(by_zero, 0, select(negates, -a, defined_quotient(a, select(by_zero | negates, 1, b))));
}

Vec integer_power(const Vec& base, const Vec& exponent) {
  const Vec one = broadcast(base.like(1), base.lanes);
  const Vec power = base.builder->loop_while(
      {one, base, maths::unsigned_bits(exponent)}, [](const Vecs& carried) { return any(carried[2] > 0); },
      [](const Vecs& carried) {
        const Vec &product = carried[0], &square = carried[1], &bits = carried[2];
        return Vecs{select(equal(bits & 1, 0), product, product * square), square * square, bits >> 1};
      })[0];
  return is_signed(base.dtype) ? select((exponent < 0) & ~equal(abs(base), 1), 0, power) : power;
}

Vec clamped_shift(const Vec& count) { return lesser(greater(count, 0), bits_of(count.dtype) - 1); }

// `pick` gives its second operand if either is NaN, so a first one that cannot be NaN needs no test.
Vec extremum(Vec (*pick)(const Arg&, const Arg&), const Vec& a, const Vec& b) {
  const auto is_number = [](const Vec& x) { return !std::isnan(known_constant(x).value_or(maths::kNan)); };
  if (!is_float(a.dtype) || is_number(a)) return pick(a, b);
  return is_number(b) ? pick(b, a) : select(maths::is_nan(a), a, pick(a, b));
}

Vec float_to_integer(const Vec& x, DType dtype) {
  if (dtype == DType::U64) {
    const Vec upper = x >= 0x1p63;
    const Vec lower_bits = float_to_integer(select(upper, x - 0x1p63, x), DType::I64);
    return convert(select(upper, lower_bits ^ min_integer(DType::I64), lower_bits), dtype);
  }
  const DType via = size_of(dtype) == 8 || dtype == DType::U32 ? DType::I64 : DType::I32;
  if (via == DType::I32 && has_truncating_instruction(x)) return convert(truncating_instruction(x), dtype);
  const Vec fits = abs(x) < std::ldexp(1.0, bits_of(via) - 1);
  // The conversion sees only numbers that fit, as qemu 7.2 lets a NaN spoil POWER's other lanes.
  return convert(convert(select(fits, x, -std::ldexp(1.0, bits_of(via) - 1)), via), dtype);
}

Vec cast_element(const Vec& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (is_half(x.dtype)) return cast_element(maths::half_to_single(x), dtype);
  if (is_half(dtype)) return maths::single_to_half(convert(x, DType::F32), dtype);
  if (is_float(x.dtype) && is_integer(dtype)) return float_to_integer(x, dtype);
  return dtype == DType::U8 ? to_bytes(x) : convert(x, dtype);
}

}  // namespace

Vec emit_elementwise(ScalarOp op, const Vecs& operands, DType result) {
  const int lanes = std::ranges::max(operands, {}, &Vec::lanes).lanes;
  const Vec a = broadcast(operands.front(), lanes);
  const Vec b = broadcast(operands.back(), lanes);
  const bool real = is_float(a.dtype);
  switch (op) {
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div: return real ? a / b : integer_quotient(a, b);
    case ScalarOp::Rem:
      return real ? maths::fmod(a, b) : select(equal(b, 0), 0, a - integer_quotient(a, b) * b);
    case ScalarOp::Pow: return real ? maths::pow(a, b) : integer_power(a, b);
    case ScalarOp::Max: return a.dtype == DType::Bool ? a | b : extremum(greater, a, b);
    case ScalarOp::Min: return a.dtype == DType::Bool ? a & b : extremum(lesser, a, b);
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return abs(a);
    case ScalarOp::And: return a & b;
    case ScalarOp::Or: return a | b;
    case ScalarOp::Xor: return a ^ b;
    case ScalarOp::Not: return ~a;
    case ScalarOp::ShiftLeft: return a << clamped_shift(operands[1]);
    case ScalarOp::ShiftRight: return a >> clamped_shift(operands[1]);
    case ScalarOp::PopCount: return pop_count(a);
    case ScalarOp::Floor: return maths::floor(a);
    case ScalarOp::RoundEven: return maths::round_even(a);
    case ScalarOp::Sqrt: return sqrt(a);
    case ScalarOp::Exp: return maths::exp(a);
    case ScalarOp::Expm1: return maths::expm1(a);
    case ScalarOp::Log: return maths::log(a);
    case ScalarOp::Log1p: return maths::log1p(a);
    case ScalarOp::Tanh: return maths::tanh(a);
    case ScalarOp::Sigmoid: return maths::sigmoid(a);
    case ScalarOp::Erf: return maths::erf(a);
    case ScalarOp::Erfc: return maths::erfc(a);
    case ScalarOp::Lgamma: return maths::lgamma(a);
    case ScalarOp::Sin: return maths::sin(a);
    case ScalarOp::Cos: return maths::cos(a);
    case ScalarOp::Tan: return maths::tan(a);
    case ScalarOp::Atan2: return maths::atan2(a, b);
    case ScalarOp::Equal: return equal(a, b);
    case ScalarOp::Less: return a < b;
    case ScalarOp::LessEqual: return a <= b;
    case ScalarOp::Select: return select(operands[0], operands[1], operands[2]);
    case ScalarOp::MulAddHigh: return mul_add_high(a, operands[1], b);
    case ScalarOp::Cast: return cast_element(a, result);
    case ScalarOp::Bitcast: return bits_as(a, result);
    case ScalarOp::Check: break;
  }
  throw InternalError("the kernel emitter checks indices itself");
}

}  // namespace ingot::codegen
