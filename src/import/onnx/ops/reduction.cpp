// Ops that combine the elements along axes: reductions and matrix products.
#include "import/composites/indexing.h"
#include "import/composites/maths.h"
#include "import/composites/normalization.h"
#include "import/composites/ordering.h"
#include "import/composites/products.h"
#include "import/onnx/op_table.h"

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

Value lower_cum_sum(const Call& c) {
  const int axis = normalize_axis(integer_of(c[1]), c[0].rank());
  return cumulative(ScalarOp::Add, c[0], axis, c.flag("exclusive"), c.flag("reverse"));
}

Value lower_gemm(const Call& c) {
  require(c[0].rank() == 2 && c[1].rank() == 2, "{} and {} are not both matrices", c[0].shape(),
          c[1].shape());
  const auto scaled = [&](Value x, double factor) {
    require(is_float(x.dtype()) || factor == 1, "integers cannot be scaled by {}", factor);
    return factor == 1 ? x : x * factor;
  };
  const Value y = scaled(matmul(c[0], c[1], c.flag("transA"), c.flag("transB")), c.real("alpha", 1));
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
      reduction("ReduceMean", mean),
      reduction("ReduceL1", sum_of(abs)),
      reduction("ReduceSumSquare", sum_of(square)),
      reduction("ReduceL2", on_floats(euclidean_norm)),
      reduction("ReduceLogSum", on_floats(log_sum)),
      reduction("ReduceLogSumExp", on_floats(log_sum_exp)),
      {"ArgMax", Numbers, [](const Call& c) { return lower_arg_extreme(ScalarOp::Max, c); }},
      {"ArgMin", Numbers, [](const Call& c) { return lower_arg_extreme(ScalarOp::Min, c); }},
      {"CumSum", Numbers, lower_cum_sum},
      {"MatMul", Numbers, [](const Call& c) { return matmul(c[0], c[1]); }},
      {"Gemm", Numbers, lower_gemm},
      {"Einsum", Numbers, [](const Call& c) { return einsum(c.text("equation"), c.tensors()); }},
  };
}

}  // namespace ingot::onnx
