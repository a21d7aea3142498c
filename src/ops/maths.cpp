#include "ops/maths.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/fold.h"

namespace ingot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Above this, exp(-x) vanishes beside exp(x).
constexpr double kOneSidedExp = 20;
// Above this, 1 vanishes beside x * x.
constexpr double kHugeArgument = 0x1p28;

// exp(x) / 2, also where exp(x) overflows. The shift is just over ln 2, in so few bits that subtracting it is
// exact.
Value half_exp(Value x) {
  constexpr double kShift = 89.0 / 128;
  const Value e = exp(x - kShift);
  return e + e * (std::exp(kShift) / 2 - 1);
}

// Divides sizes as Dims, so that the result can be a shape.
Value divide_sizes(Value a, Value b, Dim (*divide)(const Dim&, const Dim&)) {
  if (!a.as<Sizes>() && !b.as<Sizes>()) return {};
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  auto results = known_sizes(broadcast_to(a, shape));
  const auto divisors = known_sizes(broadcast_to(b, shape));
  if (!results || !divisors) return {};
  for (size_t i = 0; i < results->size(); ++i) {
    if (!surely_at_most(1, (*divisors)[i])) return {};
    (*results)[i] = divide((*results)[i], (*divisors)[i]);
  }
  return reshape(size_vector(*results, a.dtype()), shape);
}

Value rounds_up(Value remainder, Value divisor) {
  return ~equal(remainder, 0) & ((remainder < 0) ^ (divisor < 0));
}

}  // namespace

Value widen(Value x) { return is_half(x.dtype()) ? cast(x, DType::F32) : x; }
Value size_as(const Dim& size, DType dtype) { return cast(size_scalar(size, DType::I64), dtype); }

Value integer_vector(DType dtype, const std::vector<int64_t>& values) {
  return constant(Tensor::from_integers(dtype, {std::ssize(values)}, values));
}

Value real_vector(DType dtype, const std::vector<double>& values) {
  return constant(Tensor::from_reals(dtype, {std::ssize(values)}, values));
}

Value lowest(DType dtype) {
  return is_float(dtype) ? cast(-widen(highest(dtype)), dtype) : integer_scalar(dtype, min_integer(dtype));
}

Value highest(DType dtype) {
  switch (dtype) {
    case DType::F16: return scalar(dtype, 0x1.ffcp15);
    case DType::BF16: return scalar(dtype, 0x1.fep127);
    case DType::F32: return scalar(dtype, std::numeric_limits<float>::max());
    case DType::F64: return scalar(dtype, std::numeric_limits<double>::max());
    default: return integer_scalar(dtype, max_integer(dtype));
  }
}

int fraction_bits(DType dtype) {
  return dtype == DType::F64 ? 52 : dtype == DType::F32 ? 23 : dtype == DType::F16 ? 10 : 7;
}

Value is_nan(Value x) { return is_float(x.dtype()) ? ~equal(x, x) : zeros({DType::Bool, x.shape()}); }
Value is_inf(Value x) { return equal(abs(x), kInfinity); }
Value is_finite(Value x) { return abs(x) < kInfinity; }
Value sign_bit(Value x) { return bitcast(x, signed_of_size(size_of(x.dtype()))) < 0; }

Value copy_sign(Value magnitude, Value sign_source) {
  return select(sign_bit(sign_source), -abs(magnitude), abs(magnitude));
}

Value sign(Value x) { return select(is_nan(x), x, cast(x > 0, x.dtype()) - cast(x < 0, x.dtype())); }
Value clip(Value x, const Operand& low, const Operand& high) { return maximum(minimum(x, high), low); }

Value saturating_cast(Value x, DType dtype) {
  if (!is_float(x.dtype()) || !is_integer(dtype)) return cast(x, dtype);
  x = widen(x);
  x = select(is_nan(x), 0, x);
  const int digits = bits_of(dtype) - (is_signed(dtype) ? 1 : 0);
  const double end = std::ldexp(1.0, digits);
  const double least = is_signed(dtype) ? -end : 0;
  if (digits <= fraction_bits(x.dtype())) return cast(clip(x, least, end - 1), dtype);
  // The greatest integer is no float of this type.
  return select(x < end, cast(maximum(x, least), dtype), highest(dtype));
}

Value reinterpret(Value x, DType dtype) {
  const int from = size_of(x.dtype());
  const int to = size_of(dtype);
  if (from == to) return bitcast(x, dtype);
  const DType wide = unsigned_of_size(std::max(from, to));
  const int pieces = std::max(from, to) / std::min(from, to);
  const Value shifts = iota(wide, pieces) * (8 * std::min(from, to));
  const Value bits = cast(bitcast(x, unsigned_of_size(from)), wide);
  if (from > to) return bitcast(cast(expand_dims(bits, -1) >> shifts, unsigned_of_size(to)), dtype);
  require_equal(x.dim(-1), pieces,
                fmt::format("the shape {} does not end in the {} pieces of a {}", x.shape(), pieces, dtype));
  return bitcast(sum(bits << shifts, {-1}), dtype);
}

Value ceil(Value x) { return -floor(-x); }
Value trunc(Value x) { return copy_sign(floor(abs(x)), x); }

Value round_half_away(Value x) {
  const Value whole = floor(abs(x));
  return copy_sign(select(abs(x) - whole >= 0.5, whole + 1, whole), x);
}

Value floor_divide(Value a, Value b) {
  if (is_float(a.dtype())) return floor(a / b);
  if (const Value sizes = divide_sizes(a, b, floor_div)) return sizes;
  return is_unsigned(a.dtype()) ? a / b : select(rounds_up(a % b, b), a / b - 1, a / b);
}

Value floor_modulo(Value a, Value b) {
  if (const Value sizes = divide_sizes(a, b, floor_mod)) return sizes;
  return is_unsigned(a.dtype()) ? a % b : select(rounds_up(a % b, b), a % b + b, a % b);
}

Value square(Value x) { return x * x; }
Value rsqrt(Value x) { return 1 / sqrt(x); }

Value power(Value base, Value exponent) {
  const std::optional<Tensor> known = known_splat(exponent);
  if (!known) return pow(base, exponent);
  const double n = known->real(0);
  const Value x = broadcast_to(base, broadcast_shapes(base.shape(), exponent.shape()));
  if (n == 1) return x;
  if (n == 2) return square(x);
  if (n == 3) return square(x) * x;
  if (n == 4) return square(square(x));
  if (!is_float(x.dtype())) return pow(base, exponent);
  if (n == -1) return 1 / x;
  if (std::fabs(n) != 0.5) return pow(base, exponent);
  // Unlike sqrt, pow gives +0 for -0 and +infinity for -infinity.
  const Value root = select(is_inf(x), abs(x), abs(sqrt(x)));
  return n > 0 ? root : 1 / root;
}

Value hypot(Value a, Value b) {
  const Value larger = maximum(abs(a), abs(b));
  const Value ratio = minimum(abs(a), abs(b)) / larger;
  return select(is_inf(a) | is_inf(b), kInfinity,
                select(equal(larger, 0), 0, larger * sqrt(1 + square(ratio))));
}

Value tan(Value x) { return elementwise(ScalarOp::Tan, {x}); }
Value asin(Value x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
Value acos(Value x) { return atan2(sqrt((1 - x) * (1 + x)), x); }
Value atan(Value x) { return atan2(x, 1); }

Value sinh(Value x) {
  const Value t = expm1(abs(x));
  return copy_sign(select(abs(x) > kOneSidedExp, half_exp(abs(x)), 0.5 * (t + t / (t + 1))), x);
}

Value cosh(Value x) {
  const Value e = exp(abs(x));
  return select(abs(x) > kOneSidedExp, half_exp(abs(x)), 0.5 * e + 0.5 / e);
}

Value asinh(Value x) {
  const Value a = abs(x);
  const Value huge = a > kHugeArgument;
  const Value logarithm = log1p(select(huge, a - 1, a + square(a) / (1 + sqrt(1 + square(a)))));
  return copy_sign(select(huge, logarithm + std::numbers::ln2, logarithm), x);
}

Value acosh(Value x) {
  const Value huge = x > kHugeArgument;
  const Value logarithm = log1p(x - 1 + select(huge, 0, sqrt(x - 1) * sqrt(x + 1)));
  return select(huge, logarithm + std::numbers::ln2, logarithm);
}

Value atanh(Value x) { return copy_sign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x); }

Value log_add_exp(Value a, Value b) {
  // Equal infinities have no difference.
  return maximum(a, b) + log1p(exp(select(equal(a, b), 0, -abs(a - b))));
}

Value relu(Value x) { return maximum(x, 0); }
Value leaky_relu(Value x, const Operand& slope) { return select(x > 0, x, x * slope); }
// expm1 is cheaper where its argument is plainly not positive.
Value elu(Value x, double alpha) {
  const Value below = expm1(minimum(x, 0));
  return select(x < 0, alpha == 1 ? below : below * alpha, x);
}
Value selu(Value x, double alpha, double scale) {
  return select(x < 0, expm1(minimum(x, 0)) * (alpha * scale), x * scale);
}
Value softplus(Value x) { return relu(x) + log1p(exp(-abs(x))); }
Value softsign(Value x) { return x / (abs(x) + 1); }

Value gelu(Value x, bool by_tanh) {
  if (!by_tanh) return 0.5 * x * erfc(x * -std::sqrt(0.5));
  return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * square(x) * x));
}

}  // namespace ingot
