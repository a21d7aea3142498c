#include "import/tflite/op_table.h"
#include "import/tflite/quantized.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/normalization.h"
#include "ops/ordering.h"

namespace ingot::tflite {
namespace {

Axes reduced_axes(const Call& c) {
  if (c[0].rank() == 0) return {};
  const Axes listed = normalize_axes(integers_of(c[1]), c[0].rank());
  const std::set<int> distinct(listed.begin(), listed.end());
  return {distinct.begin(), distinct.end()};
}

bool keeps_axes(const Call& c) { return c.options<schema::ReducerOptions>().keep_dims(); }

Op reduction(std::string_view name, ScalarOp op) {
  return {name, [op](const Call& c) { return reduce(op, c[0], reduced_axes(c), keeps_axes(c)); }};
}

Op extreme(std::string_view name, ScalarOp op) {
  const auto lower = [op](const Call& c) {
    const Axes axes = reduced_axes(c);
    const Value result = reduce(op, with_finite_start(op, c[0]), axes, keeps_axes(c));
    // An empty axis leaves the finite start too.
    const auto may_be_empty = [&](int axis) { return c[0].dim(axis).least() < 1; };
    return std::ranges::any_of(axes, may_be_empty) ? with_finite_start(op, result) : result;
  };
  return {name, lower, Handling::Quantized};
}

Value total_bytes(const Call& c, bool average) {
  const Affine in = byte_affine_of(c.declared(0));
  const Affine out = byte_affine_of(c.output());
  const Axes axes = reduced_axes(c);
  Multiplier factor = multiplier_of(static_cast<double>(in.scale) / out.scale);
  Dim count = 1;
  for (const int axis : axes) count *= c[0].dim(axis);
  require_at_most(1, count, "there is nothing to reduce");
  if (average) {
    // The mantissa is divided, with as many further bits as keep it in range.
    const Value divisor = size_scalar(count, DType::I32);
    const Value shift = minimum(31 - leading_zeros(divisor), 31 + factor.exponent);
    const Value scaled = cast(factor.mantissa, DType::I64) << cast(shift, DType::I64);
    factor = {cast(scaled / cast(divisor, DType::I64), DType::I32), factor.exponent - shift};
  }
  return out.requantized(sum(in.centred(c[0]), axes, keeps_axes(c)), factor);
}

Value mean_of(const Call& c) {
  return is_quantized(c.declared(0)) ? total_bytes(c, true) : mean(c[0], reduced_axes(c), keeps_axes(c));
}

Value sum_of(const Call& c) {
  return is_quantized(c.declared(0)) ? total_bytes(c, false) : sum(c[0], reduced_axes(c), keeps_axes(c));
}

// NaN never wins; where there is nothing else, the position is 0.
Op position_of_extreme(std::string_view name, ScalarOp op) {
  const auto lower = [op](const Call& c) {
    const Value x = c[0];
    const int axis = normalize_axis(integer_of(c[1]), x.rank());
    if (!is_float(x.dtype())) return cast(arg_extreme(op, x, axis), c.output_dtype());
    const Value best = reduce(op, select(is_nan(x), constant(identity_of(op, x.dtype())), x), {axis}, true);
    const Value first =
        reduce(ScalarOp::Min, select(equal(x, best), positions_along(x.shape(), axis), INT32_MAX), {axis});
    return cast(select(first < INT32_MAX, first, 0), c.output_dtype());
  };
  return {name, lower, Handling::Quantized};
}

Value running_sum(const Call& c) {
  const auto& options = c.options<schema::CumsumOptions>();
  return cumulative(ScalarOp::Add, c[0], normalize_axis(integer_of(c[1]), c[0].rank()), options.exclusive(),
                    options.reverse());
}

Values largest_k(const Call& c) {
  const Ranked top = top_k(c[0], top_count(c[1], c[0].dim(-1)));
  return {top.values, cast(top.positions, c.output_dtype(1))};
}

}  // namespace

Ops reduction_ops() {
  using enum Handling;
  return {
      position_of_extreme("ARG_MAX", ScalarOp::Max),
      position_of_extreme("ARG_MIN", ScalarOp::Min),
      extreme("REDUCE_MAX", ScalarOp::Max),
      extreme("REDUCE_MIN", ScalarOp::Min),
      reduction("REDUCE_ALL", ScalarOp::Min),
      reduction("REDUCE_ANY", ScalarOp::Max),
      reduction("REDUCE_PROD", ScalarOp::Mul),
      {"CUMSUM", running_sum},
      {"MEAN", mean_of, Quantized},
      {"SUM", sum_of, Quantized},
      {"TOPK_V2", largest_k, Quantized},
  };
}

}  // namespace ingot::tflite
