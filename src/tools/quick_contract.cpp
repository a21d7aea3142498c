#include "tools/quick_contract.h"

namespace ingot {
namespace {

using Offsets = std::array<int64_t, 3>;  // In the result and the two operands.
using Pair = double __attribute__((vector_size(16)));
constexpr size_t kPanelWidth = 8;
using PanelRow = std::array<Pair, kPanelWidth / 2>;

// Some of a contraction's axes.
struct AxisGroup {
  Extents extents;
  std::array<Extents, 3> strides;

  std::vector<Offsets> positions() const {
    std::vector<Offsets> all;
    walk<3>(extents, strides, [&](const Offsets& at) { all.push_back(at); });
    return all;
  }
};

struct MatrixProducts {
  AxisGroup batch, rows, columns, terms;
};

MatrixProducts as_matrix_products(const Contract& contract, const Tensor& left, const Tensor& right) {
  const Extents extents = extents_of(contract.label_extents(shape_of(left.shape()), shape_of(right.shape())));
  MatrixProducts products;
  for (int label = 0; label < std::ssize(extents); ++label) {
    const auto stride_in = [&](const Tensor& operand, const Axes& labels) {
      const auto found = std::ranges::find(labels, label);
      return found == labels.end() ? 0 : operand.strides()[found - labels.begin()];
    };
    const bool summed = label >= contract.rank;
    const Offsets strides{summed ? 0 : product(part(extents, 0, contract.rank), label + 1),
                          stride_in(left, contract.labels[0]), stride_in(right, contract.labels[1])};
    AxisGroup& group = summed            ? products.terms
                       : strides[2] == 0 ? products.rows
                       : strides[1] == 0 ? products.columns
                                         : products.batch;
    group.extents.push_back(extents[label]);
    for (size_t i = 0; i < strides.size(); ++i) group.strides[i].push_back(strides[i]);
  }
  return products;
}

PanelRow row_times_panel(const double* row, const std::vector<Offsets>& terms,
                         const std::vector<PanelRow>& panel) {
  Pair a{};
  Pair b{};
  Pair c{};
  Pair d{};
  for (size_t k = 0; k < terms.size(); ++k) {
    const double factor = row[terms[k][1]];
    a += panel[k][0] * factor;
    b += panel[k][1] * factor;
    c += panel[k][2] * factor;
    d += panel[k][3] * factor;
  }
  return {a, b, c, d};
}

void multiply(const MatrixProducts& products, double* result, const double* left, const double* right) {
  const std::vector<Offsets> columns = products.columns.positions();
  const std::vector<Offsets> terms = products.terms.positions();
  std::vector<PanelRow> panel(terms.size());
  walk<3>(products.batch.extents, products.batch.strides, [&](const Offsets& matrix) {
    for (size_t first = 0; first < columns.size(); first += kPanelWidth) {
      const size_t width = std::min(kPanelWidth, columns.size() - first);
      for (size_t k = 0; k < terms.size(); ++k) {
        for (size_t j = 0; j < width; ++j)
          panel[k][j / 2][j % 2] = right[matrix[2] + terms[k][2] + columns[first + j][2]];
      }
      walk<3>(products.rows.extents, products.rows.strides, [&](const Offsets& row) {
        const PanelRow sums = row_times_panel(left + matrix[1] + row[1], terms, panel);
        for (size_t j = 0; j < width; ++j)
          result[matrix[0] + row[0] + columns[first + j][0]] = sums[j / 2][j % 2];
      });
    }
  });
}

}  // namespace

Tensor evaluate_quickly(const Primitive& primitive, const Evaluation& context) {
  const auto* contract = std::get_if<Contract>(&primitive);
  if (!contract || context.dtype != DType::F64) return evaluate(primitive, context);
  const Tensor& left = context.operands[0];
  const Tensor& right = context.operands[1];
  const MatrixProducts products = as_matrix_products(*contract, left, right);
  constexpr int64_t kLongestPanel = 1 << 16;
  if (product(products.terms.extents) > kLongestPanel) return evaluate(primitive, context);
  Tensor result(DType::F64, context.shape);
  multiply(products, reinterpret_cast<double*>(result.data()), reinterpret_cast<const double*>(left.data()),
           reinterpret_cast<const double*>(right.data()));
  return result;
}

}  // namespace ingot
