#include "import/tensorflow/op_table.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

// The diagonals low to high of a matrix, packed as rows with the highest first. The main diagonal is 0.
class Band {
 public:
  // `position` is the input that names the diagonals. The first versions of the ops lack it.
  Band(const Call& c, size_t position) {
    const std::vector<int64_t> ends =
        position < c.size() ? integers_of(c[position]) : std::vector<int64_t>{0};
    require(ends.size() == 1 || ends.size() == 2, "a range of diagonals cannot have {} ends", ends.size());
    low = ends.front();
    high = ends.back();
    require(low <= high && low > -limits::kAxisSize && high < limits::kAxisSize,
            "[{}] is not a range of diagonals", fmt::join(ends, ", "));
    if (c.node.op.ends_with("V3"))
      alignment_ = c.choice("align", {"RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"});
  }

  Dim longest(const Dim& rows, const Dim& columns) const {
    return min(rows + std::min<int64_t>(high, 0), columns - std::max<int64_t>(low, 0));
  }

  static Value length(Value diagonal, const Dim& rows, const Dim& columns) {
    return minimum(size_as(rows, DType::I32) + minimum(diagonal, 0),
                   size_as(columns, DType::I32) - maximum(diagonal, 0));
  }

  // Where a diagonal starts in its packed row.
  Value indent(Value diagonal, const Dim& rows, const Dim& columns) const {
    const Value spare = size_as(longest(rows, columns), DType::I32) - length(diagonal, rows, columns);
    const Value none = zeros(spare.type());
    return select(diagonal > 0, alignment_.starts_with("LEFT") ? none : spare,
                  alignment_.ends_with("LEFT") ? none : spare);
  }

  int64_t low, high;

 private:
  std::string alignment_ = "LEFT_LEFT";
};

Value diagonal_part(const Call& c) {
  const Value x = c[0];
  const Band band(c, 1);
  const Dim& rows = x.dim(-2);
  const Dim& columns = x.dim(-1);
  const Value diagonal = expand_dims(band.high - iota(DType::I32, band.high - band.low + 1), 1);
  const Value place = iota(DType::I32, band.longest(rows, columns)) - band.indent(diagonal, rows, columns);
  const Value packed = gather(x, {place - minimum(diagonal, 0), place + maximum(diagonal, 0)}, -2);
  if (band.low == band.high) return squeeze(packed, -2);
  return select((place >= 0) & (place < Band::length(diagonal, rows, columns)), packed, c[2]);
}

Value with_diagonals(Value x, Value packed, const Band& band) {
  if (band.low == band.high) packed = expand_dims(packed, -2);
  const Dim& rows = x.dim(-2);
  const Dim& columns = x.dim(-1);
  const std::string misfit =
      fmt::format("diagonals of shape {} do not fit the shape {}", packed.shape(), x.shape());
  require_equal(packed.dim(-2), band.high - band.low + 1, misfit);
  require_equal(packed.dim(-1), band.longest(rows, columns), misfit);
  const Value row = expand_dims(iota(DType::I32, rows), 1);
  const Value column = iota(DType::I32, columns);
  const Value diagonal = column - row;
  const Value placed =
      gather(packed, {band.high - diagonal, minimum(row, column) + band.indent(diagonal, rows, columns)}, -2);
  return select((diagonal >= band.low) & (diagonal <= band.high), placed, x);
}

Value matrix_of_diagonals(const Call& c) {
  const Value packed = c[0];
  const Band band(c, 1);
  const Dim least_rows = packed.dim(-1) - std::min<int64_t>(band.high, 0);
  const Dim least_columns = packed.dim(-1) + std::max<int64_t>(band.low, 0);
  Dim rows = c.size() > 2 ? dim_of(c[2]) : -1;
  Dim columns = c.size() > 2 ? dim_of(c[3]) : -1;
  if (rows == -1 && columns == -1) rows = columns = max(least_rows, least_columns);
  const Shape matrix{rows == -1 ? least_rows : rows, columns == -1 ? least_columns : columns};
  const Shape batch = part(packed.shape(), 0, std::max(packed.rank() - (band.low == band.high ? 1 : 2), 0));
  return with_diagonals(broadcast_to(c.size() > 2 ? c[4] : scalar(packed.dtype(), 0), joined(batch, matrix)),
                        packed, band);
}

Value tensor_of_diagonal(const Call& c) {
  const Value places = iota(DType::I32, product(c[0].shape()));
  return reshape(select(equal(expand_dims(places, 1), places), flatten(c[0]), 0),
                 joined(c[0].shape(), c[0].shape()));
}

Value diagonal_of_tensor(const Call& c) {
  const Shape half = part(c[0].shape(), 0, c[0].rank() / 2);
  const Dim size = product(half);
  const Value places = iota(DType::I32, size);
  return reshape(gather(reshape(c[0], {size, size}), {places, places}, 0), half);
}

// A negative count keeps the whole triangle.
Value band_part(const Call& c) {
  const Value x = c[0];
  check_that((c[1] <= size_scalar(x.dim(-2), c[1].dtype())) & (c[2] <= size_scalar(x.dim(-1), c[2].dtype())),
             "the band is wider than the matrix");
  const Value diagonal = iota(c[1].dtype(), x.dim(-1)) - expand_dims(iota(c[1].dtype(), x.dim(-2)), 1);
  return select(((c[1] < 0) | (-diagonal <= c[1])) & ((c[2] < 0) | (diagonal <= c[2])), x, 0);
}

}  // namespace

Ops diagonal_ops() {
  using enum Handling;
  return {
      {"Diag", tensor_of_diagonal, Moves},
      {"DiagPart", diagonal_of_tensor, Moves},
      {"MatrixBandPart", band_part, Moves},
      {"MatrixDiag MatrixDiagV2; MatrixDiagV3: align", matrix_of_diagonals, Moves},
      {"MatrixDiagPart MatrixDiagPartV2; MatrixDiagPartV3: align", diagonal_part, Moves},
      {"MatrixSetDiag MatrixSetDiagV2; MatrixSetDiagV3: align",
       [](const Call& c) { return with_diagonals(c[0], c[1], Band(c, 2)); }, Moves},
  };
}

}  // namespace ingot::tensorflow
