// Ops that combine the elements along axes: reductions and matrix products.
#include <cmath>

#include "import/onnx/op_table.h"
#include "import/onnx/quantized.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/normalization.h"
#include "ops/ordering.h"
#include "ops/products.h"

namespace ingot::onnx {
namespace {

using Reducer = std::function<Value(Value x, const Axes& axes, bool keep_dims)>;

Op reduction(std::string_view name, const Reducer& reducer) {
  return {name, Takes::Numbers, [=](const Call& c) {
            const Axes axes = c.axes(c[0].rank(), 1);
            const bool all = !c.flag("noop_with_empty_axes") && axes.empty();
            return reducer(c[0], all ? axis_range(0, c[0].rank()) : axes, c.flag("keepdims", true));
          }};
}

Reducer combining(ScalarOp op) {
  return [=](Value x, const Axes& axes, bool keep_dims) { return reduce(op, x, axes, keep_dims); };
}

Reducer sum_of(Value (*term)(Value)) {
  return [=](Value x, const Axes& axes, bool keep_dims) { return sum(term(x), axes, keep_dims); };
}

// Integers are computed in float64, and the result truncated.
Reducer on_floats(const Reducer& reducer) {
  return [=](Value x, const Axes& axes, bool keep_dims) {
    return cast(reducer(is_float(x.dtype()) ? x : cast(x, DType::F64), axes, keep_dims), x.dtype());
  };
}

// As in ONNX Runtime, the mean of no elements is 0.
Value mean_or_zero(Value x, const Axes& axes, bool keep_dims) {
  Shape reduced;
  for (const int axis : axes) reduced.push_back(x.dim(axis));
  const Dim count = product(reduced);
  if (!is_float(x.dtype()) || count.least() > 0) return mean(x, axes, keep_dims);
  return sum(x, axes, keep_dims) / size_as(max(count, 1), x.dtype());
}

Value euclidean_norm(Value x, const Axes& axes, bool keep_dims) {
  return sqrt(sum(square(x), axes, keep_dims));
}
Value log_sum(Value x, const Axes& axes, bool keep_dims) { return log(sum(x, axes, keep_dims)); }

Value log_sum_exp(Value x, const Axes& axes, bool keep_dims) {
  const Value greatest = reduce(ScalarOp::Max, x, axes, true);
  const Value shift = select(is_finite(greatest), greatest, 0);
  const Value rest = log_sum(exp(x - shift), axes, keep_dims);
  return rest + reshape(shift, rest.shape());
}

Value lower_arg_extreme(ScalarOp op, const Call& c) {
  const int axis = c.axis(c[0].rank(), 0);
  const Value position = cast(arg_extreme(op, c[0], axis, c.flag("select_last_index")), DType::I64);
  return c.flag("keepdims", true) ? expand_dims(position, axis) : position;
}

Value lower_cumulative(ScalarOp op, const Call& c) {
  const int axis = normalize_axis(integer_of(c[1]), c[0].rank());
  return cumulative(op, c[0], axis, c.flag("exclusive"), c.flag("reverse"));
}

// One shift for the whole axis would make early prefixes underflow. float64 keeps a long axis from drifting.
Value lower_log_cum_sum_exp(const Call& c) {
  const Value x = c[0];
  const int axis = c.axis(x.rank(), 0);
  const Type running{DType::F64, joined(part(x.shape(), 0, axis), part(x.shape(), axis + 1))};
  return repeat(x.dim(axis), {full(running, -HUGE_VAL), zeros(x.type())}, [&](Value step, const Values& now) {
    const Value total = log_add_exp(now[0], cast(gather(x, {step}, axis), DType::F64));
    return Values{total, scatter(now[1], cast(total, x.dtype()), {step}, std::nullopt, axis)};
  })[1];
}

Value lower_grouped_matmul(const Call& c) {
  require(c[0].rank() == 2 && c[1].rank() == 3 && c[2].rank() == 2,
          "rows {}, weights {} and groups {} need two, three and two axes", c[0].shape(), c[1].shape(),
          c[2].shape());
  const Value groups = checked_index(c[2], c[1].dim(0));
  const Axes weight_labels = c.integer("transB", 0) != 0 ? Axes{0, 1, 3, 2} : Axes{0, 1, 2, 3};
  const Value y = contract(c[0], {0, 2}, gather(c[1], {groups}, 0), weight_labels, {0, 1, 3});
  return c.has(3) ? y + gather(c[3], {groups}, 0) : y;
}

Value product_for(const Call& c, bool transposes_left, bool transposes_right) {
  const Value of_bytes = transposes_left ? Value{} : product_of_bytes(c, c[0], c[1], transposes_right);
  return of_bytes ? of_bytes : matmul(c[0], c[1], transposes_left, transposes_right);
}

Value lower_gemm(const Call& c) {
  require((c.opset() < 29 ? c[0].rank() == 2 : c[0].rank() > 0) && c[1].rank() == 2,
          "{} and {} are not both matrices", c[0].shape(), c[1].shape());
  const auto scaled = [&](Value x, double factor) {
    require(is_float(x.dtype()) || factor == 1, "integers cannot be scaled by {}", factor);
    return factor == 1 ? x : x * factor;
  };
  const Value y =
      scaled(product_for(c, c.integer("transA", 0) != 0 && c[0].rank() > 1, c.integer("transB", 0) != 0),
             c.real("alpha", 1));
  const double beta = c.real("beta", 1);
  return c.has(2) && beta != 0 ? y + broadcast_to(scaled(c[2], beta), y.shape()) : y;
}

}  // namespace

Ops reduction_ops() {
  using enum Takes;
  return {
      reduction("ReduceSum", combining(ScalarOp::Add)),
      reduction("ReduceProd", combining(ScalarOp::Mul)),
      reduction("ReduceMax", combining(ScalarOp::Max)),
      reduction("ReduceMin", combining(ScalarOp::Min)),
      reduction("ReduceMean", mean_or_zero),
      reduction("ReduceL1", sum_of(abs)),
      reduction("ReduceSumSquare", sum_of(square)),
      reduction("ReduceL2", on_floats(euclidean_norm)),
      reduction("ReduceLogSum", on_floats(log_sum)),
      reduction("ReduceLogSumExp", on_floats(log_sum_exp)),
      {"ArgMax", Numbers, [](const Call& c) { return lower_arg_extreme(ScalarOp::Max, c); }},
      {"ArgMin", Numbers, [](const Call& c) { return lower_arg_extreme(ScalarOp::Min, c); }},
      {"CumSum", Numbers, [](const Call& c) { return lower_cumulative(ScalarOp::Add, c); }},
      {"CumProd", Numbers, [](const Call& c) { return lower_cumulative(ScalarOp::Mul, c); }},
      {"LogCumSumExp", Floats, lower_log_cum_sum_exp},
      {"GroupedMatMul", Floats, lower_grouped_matmul},
      {"MatMul", Numbers, [](const Call& c) { return product_for(c, false, false); }},
      {"Gemm", Numbers, lower_gemm},
      {"Einsum", Numbers, [](const Call& c) { return einsum(c.text("equation"), c.tensors()); }},
  };
}

}  // namespace ingot::onnx
