// Reductions, running totals and products of matrices.
#include <limits>

#include "import/tensorflow/op_table.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/ordering.h"
#include "ops/products.h"

namespace ingot::tensorflow {
namespace {

Axes reduced_axes(const Call& c) { return normalize_axes(integers_of(c[1]), c[0].rank()); }
int only_axis(const Call& c) { return normalize_axis(integer_of(c[1]), c[0].rank()); }

Op reduction(std::string_view names, ScalarOp op, Handling handling = Handling::Computes) {
  return {names, [op](const Call& c) { return reduce(op, c[0], reduced_axes(c), c.flag("keep_dims")); },
          handling};
}

Op running(std::string_view name, ScalarOp op, Handling handling) {
  return {name,
          [op](const Call& c) {
            return cumulative(op, c[0], only_axis(c), c.flag("exclusive"), c.flag("reverse"));
          },
          handling};
}

Op arg_op(std::string_view name, ScalarOp op) {
  return {name, [op](const Call& c) {
            return cast(arg_extreme(op, with_finite_start(op, c[0]), only_axis(c)),
                        c.dtype("output_type", DType::I64));
          }};
}

// Each round doubles the stretch that an element sums over.
Value running_log_sum_exp(const Call& c) {
  const int axis = only_axis(c);
  const Value nothing = scalar(c[0].dtype(), -std::numeric_limits<double>::infinity());
  Value x = c.flag("reverse") ? reverse(c[0], axis) : c[0];
  for (int64_t reach = 1; reach < x.dim(axis).most(); reach *= 2) {
    const Dim shift = min(reach, x.dim(axis));
    x = log_add_exp(x, pad(slice(x, axis, 0, x.dim(axis) - shift), axis, shift, 0, nothing));
  }
  if (c.flag("exclusive")) x = pad(x, axis, 1, -1, nothing);
  return c.flag("reverse") ? reverse(x, axis) : x;
}

Value converting_matmul(const Call& c) {
  const DType dtype = c.dtype("Tout");
  return cast(matmul(widen(cast(c[0], dtype)), widen(cast(c[1], dtype)), c.flag("adj_x"), c.flag("adj_y")),
              dtype);
}

}  // namespace

Ops reduction_ops() {
  using enum Handling;
  return {
      reduction("Sum: keep_dims", ScalarOp::Add, Linear),
      reduction("Prod: keep_dims", ScalarOp::Mul),
      reduction("Any Max: keep_dims", ScalarOp::Max),
      reduction("All Min: keep_dims", ScalarOp::Min),
      {"Mean: keep_dims", [](const Call& c) { return mean(c[0], reduced_axes(c), c.flag("keep_dims")); },
       Linear},
      arg_op("ArgMax: output_type", ScalarOp::Max),
      arg_op("ArgMin: output_type", ScalarOp::Min),
      running("Cumsum: exclusive reverse", ScalarOp::Add, Linear),
      running("Cumprod: exclusive reverse", ScalarOp::Mul, Computes),
      {"CumulativeLogsumexp: exclusive reverse", running_log_sum_exp},
      {"L2Loss", [](const Call& c) { return sum(square(c[0]), axis_range(0, c[0].rank())) * 0.5; }},
      {"MatMul: transpose_a transpose_b grad_a grad_b",
       [](const Call& c) { return matmul(c[0], c[1], c.flag("transpose_a"), c.flag("transpose_b")); }},
      {"BatchMatMul BatchMatMulV2: adj_x adj_y grad_x grad_y",
       [](const Call& c) { return matmul(c[0], c[1], c.flag("adj_x"), c.flag("adj_y")); }},
      {"BatchMatMulV3: adj_x adj_y grad_x grad_y", converting_matmul, Plain},
      {"Einsum: equation", [](const Call& c) { return einsum(c.text("equation"), c.tensors()); }},
  };
}

}  // namespace ingot::tensorflow
