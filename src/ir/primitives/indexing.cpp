// Primitives whose addresses depend on data.
#include <algorithm>
#include <numeric>

#include "ir/primitives.h"
#include "support/error.h"

namespace ingot {
namespace {

// Calls visit(position in the gathered tensor, offset in data, whether the indices are in range).
template <class Visit>
void walk_gathered(const Gather& layout, const Tensor& data, const std::vector<Tensor>& indices,
                   const Extents& gathered, Visit visit) {
  const int index_rank = indices[0].rank() - layout.batch_rank;
  const Extents data_strides = joined(part(data.strides(), 0, layout.axis), Extents(index_rank),
                                      part(data.strides(), layout.axis + indices.size()));
  const Extents own = dense_strides(indices[0].shape());
  Extents index_strides = joined(part(own, 0, layout.batch_rank), Extents(layout.axis - layout.batch_rank),
                                 part(own, layout.batch_rank));
  index_strides.resize(gathered.size());
  std::vector<std::vector<int64_t>> values;
  values.reserve(indices.size());
  for (const Tensor& index : indices) values.push_back(index.integers());

  walk<3>(gathered, {dense_strides(gathered), data_strides, index_strides}, [&](const auto& at) {
    int64_t offset = at[1];
    bool in_range = true;
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t index = std::clamp<int64_t>(values[i][at[2]], 0, data.shape()[layout.axis + i] - 1);
      in_range &= index == values[i][at[2]];
      offset += index * data.strides()[layout.axis + i];
    }
    visit(at[0], offset, in_range);
  });
}

}  // namespace

Type Gather::infer(const std::vector<Type>& operands) const {
  require(operands.size() > 1, "an index needs at least one component");
  const Type& data = operands[0];
  const Type& index = operands[1];
  const int end = axis + static_cast<int>(operands.size()) - 1;
  require(batch_rank >= 0 && batch_rank <= std::min(axis, index.rank()) && end <= data.rank() &&
              part(index.shape, 0, batch_rank) == part(data.shape, 0, batch_rank),
          "indices of shape {} do not fit data of shape {}", index.shape, data.shape);
  for (const Type& other : part(operands, 1)) {
    expect(other.shape == index.shape && (other.dtype == DType::I32 || other.dtype == DType::I64),
           "indices are int32 or int64, of one shape");
  }
  return {data.dtype,
          joined(part(data.shape, 0, axis), part(index.shape, batch_rank), part(data.shape, end))};
}

Tensor Gather::evaluate(const Evaluation& context) const {
  const Tensor& data = context.operands[0];
  Tensor result(context.dtype, context.shape);
  if (data.size() == 0) return result;
  walk_gathered(*this, data, part(context.operands, 1), context.shape,
                [&](int64_t position, int64_t offset, bool) { result.set_element(position, data, offset); });
  return result;
}

std::string Gather::attributes() const { return fmt::format("axis {}, batch {}", axis, batch_rank); }

Type Scatter::infer(const std::vector<Type>& operands) const {
  const Type& data = operands.at(0);
  const Type expected = layout.infer(joined(std::vector{data}, part(operands, 2)));
  require(operands[1] == expected, "updates are {} where {} is needed", operands[1].text(), expected.text());
  if (combine) Elementwise{*combine}.infer({data, data});
  return data;
}

Tensor Scatter::evaluate(const Evaluation& context) const {
  Tensor result = context.operands[0].clone();
  const Tensor updates = context.operands[1].dense();
  if (result.size() == 0) return result;
  walk_gathered(layout, result, part(context.operands, 2), updates.shape(),
                [&](int64_t update, int64_t offset, bool in_range) {
                  if (!in_range) return;
                  if (combine) return accumulate(*combine, result, offset, updates, update);
                  result.set_element(offset, updates, update);
                });
  return result;
}

std::string Scatter::attributes() const {
  return fmt::format("{}, {}", combine ? info_of(*combine).name : "replace", layout.attributes());
}

Type TopK::infer(const std::vector<Type>& operands) const {
  Shape shape = operands.at(0).shape;
  expect(is_signed(operands[0].dtype) && !shape.empty(), "top_k orders rows of signed integers");
  require(!surely_at_most(shape.back() + 1, k), "cannot take {} of {} elements", k, shape.back());
  shape.back() = k;
  return {DType::I32, shape};
}

Tensor TopK::evaluate(const Evaluation& context) const {
  const std::vector<int64_t> keys = context.operands[0].integers();
  const int64_t length = context.operands[0].shape().back();
  std::vector<int64_t> positions;
  for (int64_t row = 0; row < std::ssize(keys); row += length) {
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(keys[row + a], b) > std::pair(keys[row + b], a);
    });
    positions.insert(positions.end(), order.begin(), order.begin() + context.shape.back());
  }
  return Tensor::from_integers(DType::I32, context.shape, positions);
}

std::string TopK::attributes() const { return k.text(); }

}  // namespace ingot
