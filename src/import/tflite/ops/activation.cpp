// Functions of one tensor. Where scales are combined in float32, the kernels do so too.
#include <cmath>
#include <numbers>

#include "import/tflite/op_table.h"
#include "import/tflite/quantized.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/normalization.h"

namespace ingot::tflite {
namespace {

using OnBytes = std::function<Value(const Call&, const Affine& in, const Affine& out)>;

Op unary(std::string_view name, Value (*function)(Value)) {
  return {name, [function](const Call& c) { return function(c[0]); }};
}

Op activation(std::string_view name, const std::function<Value(const Call&)>& plain,
              const OnBytes& on_bytes) {
  const auto lower = [=](const Call& c) {
    if (!is_quantized(c.declared(0))) return plain(c);
    return on_bytes(c, byte_affine_of(c.declared(0)), byte_affine_of(c.output()));
  };
  return {name, lower, Handling::Quantized};
}

Op activation(std::string_view name, Value (*plain)(Value), const OnBytes& on_bytes) {
  return activation(name, [plain](const Call& c) { return plain(c[0]); }, on_bytes);
}

OnBytes table_of(float (*function)(float)) {
  return [function](const Call& c, const Affine& in, const Affine& out) {
    return through_table(c[0], in, out, function);
  };
}

Op rectifier(std::string_view name, float low, float high) {
  return activation(
      name,
      [=](const Call& c) {
        require(is_float(c[0].dtype()), "this op is not supported on {}", c[0].dtype());
        return std::isinf(high) ? relu(c[0]) : clip(c[0], low, high);
      },
      [=](const Call& c, const Affine& in, const Affine& out) {
        return out.saturated(rescale(in.centred(c[0]), multiplier_of(in.scale / out.scale)), low, high);
      });
}

Value absolute_bytes(const Call& c, const Affine& in, const Affine& out) {
  return out.requantized(abs(in.centred(c[0])), multiplier_of(in.scale / out.scale));
}

// `sloped` is x times a slope that has the given scale.
Value two_slopes(Value x, Value sloped, float slope_scale, const Affine& in, const Affine& out) {
  return out.saturated(select(x >= 0, rescale(x, multiplier_of(in.scale / out.scale), true),
                              rescale(sloped, multiplier_of(in.scale * slope_scale / out.scale))));
}

float leak_of(const Call& c) { return c.options<schema::LeakyReluOptions>().alpha(); }

Value leaky_bytes(const Call& c, const Affine& in, const Affine& out) {
  return two_slopes(in.centred(c[0]), in.centred(c[0]), leak_of(c), in, out);
}

Value parametric_bytes(const Call& c, const Affine& in, const Affine& out) {
  const Affine slope = byte_affine_of(c.declared(1));
  return two_slopes(in.centred(c[0]), in.centred(c[0]) * slope.centred(c[1]), slope.scale, in, out);
}

bool is_gelu_by_tanh(const Call& c) { return c.options<schema::GeluOptions>().approximate(); }

Value gelu_bytes(const Call& c, const Affine& in, const Affine& out) {
  const bool by_tanh = is_gelu_by_tanh(c);
  return through_table(c[0], in, out, [by_tanh](float x) {
    constexpr auto kRootOfHalf = static_cast<float>(std::numbers::sqrt2 / 2);
    constexpr auto kRootOfTwoByPi = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    return 0.5F * x *
           (by_tanh ? 1 + std::tanh(kRootOfTwoByPi * (x + 0.044715F * x * x * x))
                    : std::erfc(-x * kRootOfHalf));
  });
}

Value hard_swish(Value x) { return x * clip(x + 3, 0, 6) / 6; }

// In 16 bits, on the input with seven more bits after the point.
Value hard_swish_bytes(const Call& c, const Affine& in, const Affine& out) {
  const auto narrowed = [](Value mantissa) { return minimum(rounding_shift(mantissa, 16), INT16_MAX); };
  const float fine_scale = in.scale / 128;
  const Multiplier to_output = multiplier_of(fine_scale / out.scale);
  const Multiplier to_thirds = multiplier_of(fine_scale / (3.0F / 32768));
  require(integer_of(to_output.exponent) <= 0, "its output's scale is too small for its input's");
  const int exponent = static_cast<int>(integer_of(to_thirds.exponent));
  return through_table(c[0], [&](Value all) {
    const Value fine = in.centred(all) << 7;
    Value third =
        high_product(saturating_shift(fine, std::max(exponent - 1, 0), 16), narrowed(to_thirds.mantissa), 16);
    third = exponent > 0 ? saturating_shift(third, 1, 16) : rounding_shift(third, -exponent);
    const Value gate = (third + (1 << 15)) >> 1;
    const Value product = gate * high_product(fine, narrowed(to_output.mantissa), 16) / (1 << 15);
    return out.saturated(rounding_shift(product, -to_output.exponent));
  });
}

// LiteRT raises an error for the root of a negative number, which here makes the call's status 1.
Value root_table(Value x, const Affine& in, const std::function<Value(Value)>& of_centred) {
  constexpr int kEntries = 256;
  return gather(of_centred(constant(constant_of(iota(DType::I32, kEntries)))),
                {checked_index(in.centred(x), kEntries)}, 0);
}

Value inverse_root_bytes(const Call& c, const Affine& in, const Affine& out) {
  constexpr int kFractionBits = 20;
  const Multiplier to_output = multiplier_of(1.0 / (std::sqrt(in.scale) * out.scale));
  return root_table(c[0], in, [&](Value all) {
    const Multiplier root = inverse_square_root(all);
    const Value fixed =
        rescale(integer_scalar(DType::I32, 1), {root.mantissa, root.exponent + kFractionBits});
    return select(equal(all, 0), highest(out.dtype),
                  out.requantized(fixed, {to_output.mantissa, to_output.exponent - kFractionBits}));
  });
}

Value root_bytes(const Call& c, const Affine& in, const Affine& out) {
  return root_table(c[0], in, [&](Value all) {
    const Value steps =
        mapped(cast(all, DType::F32), [&](float x) { return std::sqrt(in.scale * x) / out.scale; });
    return out.saturated(cast(minimum(steps, INT16_MAX), DType::I32));
  });
}

// Powers of e have no integer bits, their sum has 12, and the distances from the maximum 5.
Value softmax_bytes(const Call& c, float beta) {
  const Affine in = byte_affine_of(c.declared(0));
  const Affine out = affine_of(c.output());
  require(
      out.zero == min_integer(out.dtype) && std::abs(std::ldexp(out.scale, bits_of(out.dtype)) - 1) < 1e-3,
      "its output must span [0, 1)");
  const double factor = std::min<double>(std::ldexp(static_cast<double>(beta) * in.scale, 26), INT32_MAX);
  require(factor > 1, "beta times its input's scale is too small");
  const Multiplier to_fixed = multiplier_of(factor);
  const int64_t radius = (int64_t{31} << 26) >> integer_of(to_fixed.exponent);

  const Value x = cast(c[0], DType::I32);
  const Value powers =
      through_table(cast(reduce(ScalarOp::Max, x, {-1}, true) - x, DType::U8), [&](Value all) {
        const Value distance = cast(all, DType::I32);
        return select(distance <= radius, exp_of_negative(rescale(-distance, to_fixed), 5), 0);
      });
  const DType wide = surely_at_most(x.dim(-1), (1 << 12) - 1) ? DType::I32 : DType::I64;
  const Value total =
      cast(minimum(sum(cast(rounding_shift(powers, 12), wide), {-1}, true), INT32_MAX), DType::I32);
  const Value headroom = leading_zeros(total);
  const Value inverse = reciprocal_of_one_plus((total << headroom) & INT32_MAX);
  return out.saturated(
      rounding_shift(high_product(powers, inverse), (12 + 31 - bits_of(out.dtype)) - headroom));
}

Value softmax_of(const Call& c) {
  const float beta = c.options<schema::SoftmaxOptions>().beta();
  if (!is_float(c[0].dtype())) return softmax_bytes(c, beta);
  return softmax(beta == 1 ? c[0] : c[0] * beta, -1);
}

}  // namespace

Ops activation_ops() {
  return {
      activation("ABS", abs, absolute_bytes),
      activation(
          "ELU", [](const Call& c) { return elu(c[0]); },
          table_of([](float x) { return x < 0 ? std::expm1(x) : x; })),
      activation("EXP", exp, table_of([](float x) { return std::exp(x); })),
      activation(
          "GELU", [](const Call& c) { return gelu(c[0], is_gelu_by_tanh(c)); }, gelu_bytes),
      activation("HARD_SWISH", hard_swish, hard_swish_bytes),
      activation(
          "LEAKY_RELU", [](const Call& c) { return leaky_relu(c[0], leak_of(c)); }, leaky_bytes),
      activation("LOG", log, table_of([](float x) { return x > 0 ? std::log(x) : -INFINITY; })),
      activation("LOGISTIC", sigmoid, table_of([](float x) { return 1 / (1 + std::exp(-x)); })),
      activation(
          "PRELU", [](const Call& c) { return select(c[0] >= 0, c[0], c[0] * c[1]); }, parametric_bytes),
      activation("RSQRT", rsqrt, inverse_root_bytes),
      activation("SQRT", sqrt, root_bytes),
      activation("TANH", tanh, table_of([](float x) { return std::tanh(x); })),
      rectifier("RELU", 0, INFINITY),
      rectifier("RELU6", 0, 6),
      rectifier("RELU_0_TO_1", 0, 1),
      rectifier("RELU_N1_TO_1", -1, 1),
      unary("CEIL", ceil),
      unary("COS", cos),
      unary("FLOOR", floor),
      unary("LOGICAL_NOT", [](Value x) { return ~x; }),
      unary("LOG_SOFTMAX", [](Value x) { return log_softmax(x, -1); }),
      unary("NEG", [](Value x) { return -x; }),
      unary("ROUND", round_even),
      unary("SIGN", sign),
      unary("SIN", sin),
      unary("SQUARE", square),
      {"SOFTMAX", softmax_of, Handling::Quantized},
  };
}

}  // namespace ingot::tflite
