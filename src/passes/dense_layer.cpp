#include "passes/dense_layer.h"

#include "ir/builder.h"
#include "ir/ops.h"

namespace ingot {
namespace {

Contract along_one_axis(int rank, int axis) {
  Contract op{.labels = {axis_range(0, rank), {rank, axis}}, .rank = rank};
  op.labels[0][axis] = rank;
  return op;
}

}  // namespace

std::optional<DenseLayer> as_dense_layer(const Node& node, const Values& operands) {
  const auto* op = node.as<Contract>();
  if (!op || !is_float(node.types[0].dtype)) return std::nullopt;
  const int side = operands[1].as<Constant>() ? 1 : 0;
  if (!operands[side].as<Constant>()) return std::nullopt;
  const Value input = operands[1 - side];
  const Tensor& stored = operands[side].as<Constant>()->value;

  std::optional<int> axis;
  View arrangement{.axes = std::vector<View::Axis>(op->rank, {1}), .starts = std::vector<Dim>(input.rank())};
  for (int i = 0; i < input.rank(); ++i) {
    const int label = op->labels[1 - side][i];
    if (input.dim(i) == 1) continue;
    if (label >= op->rank ? axis.has_value() : arrangement.axes[label].extent != 1) return std::nullopt;
    if (label >= op->rank) {
      axis = i;
    } else {
      arrangement.axes[label] = {input.dim(i), i};
    }
  }
  if (!axis) return std::nullopt;

  Extents shape{1, 1};
  Extents strides{0, 0};
  for (int i = 0; i < stored.rank(); ++i) {
    const int label = op->labels[side][i];
    if (stored.shape()[i] == 1) continue;
    const int role = label == op->labels[1 - side][*axis] ? 0 : 1;
    if (shape[role] != 1 || (role == 1 && (label >= op->rank || arrangement.axes[label].extent != 1)))
      return std::nullopt;
    shape[role] = stored.shape()[i];
    strides[role] = stored.strides()[i];
    if (role == 1) arrangement.axes[label] = {shape[1], *axis};
  }
  if (input.dim(*axis) != shape[0]) return std::nullopt;
  return DenseLayer{input, *axis, operands[side], stored.view(shape, strides, 0), arrangement};
}

Value apply_matrix(Value x, int axis, const Tensor& matrix) {
  return Builder::current().add(along_one_axis(x.rank(), axis), {x, constant(matrix)});
}

Tensor apply_matrix(const Tensor& x, int axis, const Tensor& matrix) {
  Extents shape = x.shape();
  shape[axis] = matrix.shape()[1];
  return evaluate(along_one_axis(x.rank(), axis), {x, matrix}, DType::F64, shape).cast(x.dtype());
}

}  // namespace ingot
