// Writes an element of a mask as a formula of its position, which sum_over_indices() then adds up.
#include "ir/index_sums.h"
#include "ir/size_number.h"
#include "ops/masks.h"

namespace ingot {
namespace {

using MaybeNumber = std::optional<SizeNumber>;

class ElementFormulas {
 public:
  MaybeNumber of(Value x, const Shape& at) {
    constexpr int kMostVisits = 1 << 10;
    if (++visits_ > kMostVisits) return std::nullopt;
    if (x.as<Iota>()) return SizeNumber{at[0]};
    if (const auto* constant = x.as<Constant>()) return of_constant(constant->value.dense(), at);
    if (const auto* sizes = x.as<Sizes>()) return of_sizes(*sizes, row_major_address(at, x.shape()));
    if (const auto* view = x.as<View>()) return of_view(*view, x.operand(0), at);
    if (x.as<Reshape>()) return of(x.operand(0), reshaped_index(at, x.shape(), x.operand(0).shape()));
    if (const auto* concat = x.as<Concat>()) return of_pieces(x.node->operands, concat->axis, at);
    if (!x.as<Elementwise>()) return std::nullopt;
    std::vector<SizeNumber> operands;
    for (const Value operand : x.node->operands) {
      const MaybeNumber number = of(operand, at);
      if (!number) return std::nullopt;
      operands.push_back(*number);
    }
    return applied(x, operands);
  }

  MaybeNumber applied(Value x, const std::vector<SizeNumber>& operands) {
    MaybeNumber result = arithmetic.apply(*x.as<Elementwise>(), x.node->operands.back().dtype(), operands);
    if (result) check_formulas({result->value});
    return result;
  }

  SizeArithmetic arithmetic;

 private:
  static MaybeNumber of_sizes(const Sizes& sizes, const Dim& position) {
    Dim chosen = sizes.elements.at(0);
    for (int64_t i = 1; i < std::ssize(sizes.elements); ++i)
      chosen = select(is_at_most(i, position), sizes.elements[i], chosen);
    return SizeNumber{chosen};
  }

  // Folding has made constants of the ranges whose length is fixed.
  MaybeNumber of_constant(const Tensor& dense, const Shape& at) {
    if (dense.size() == 1) return arithmetic.element_of(dense, 0);
    Extents values;
    for (int64_t i = 0; i < dense.size(); ++i) {
      const MaybeNumber number = arithmetic.element_of(dense, i);
      if (!number || number->form != SizeNumber::Form::Exact || number->divisor != 1) return std::nullopt;
      values.push_back(number->value.value());
    }
    Dim formula = values.at(0);
    Extents steps;
    for (int axis = 0; axis < dense.rank(); ++axis) {
      steps.push_back(dense.shape()[axis] > 1 ? (Dim(values[dense.strides()[axis]]) - values[0]).value() : 0);
      formula += at[axis] * steps.back();
    }
    bool is_affine = true;
    walk<2>(dense.shape(), {dense.strides(), steps},
            [&](const auto& place) { is_affine &= Dim(values[place[0]]) - values[0] == place[1]; });
    return is_affine ? MaybeNumber(SizeNumber{formula}) : std::nullopt;
  }

  MaybeNumber of_view(const View& view, Value source, const Shape& at) {
    Shape position = view.starts;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const View::Axis& along = view.axes[axis];
      if (along.source != View::kRepeat) position[along.source] += at[axis] * along.step;
    }
    return of(source, position);
  }

  MaybeNumber of_pieces(const Values& pieces, int axis, Shape at) {
    MaybeNumber chosen;
    for (const Value piece : pieces) {
      const MaybeNumber own = of(piece, at);
      if (!own) return std::nullopt;
      chosen = chosen ? arithmetic.apply({ScalarOp::Select}, piece.dtype(),
                                         {{is_at_most(0, at[axis])}, *own, *chosen})
                      : own;
      if (!chosen) return std::nullopt;
      at[axis] += -piece.dim(axis);
    }
    return chosen;
  }

  int visits_ = 0;
};

}  // namespace

std::optional<Dim> count_nonzero(Value x) try {
  // The count is the same before a reshape, where positions need no division.
  Values steps;
  for (x = cast(x, DType::Bool); x.as<Reshape>() || (x.as<Elementwise>() && x.node->operands.size() == 1);
       x = x.operand(0)) {
    if (x.as<Elementwise>()) steps.insert(steps.begin(), x);
  }
  IndexRanges ranges;
  Shape at;
  for (const Dim& extent : x.shape()) {
    const std::string name = fmt::format("#{}", at.size());
    ranges[name] = extent;
    at.push_back(Dim::index(name, extent));
  }
  ElementFormulas formulas;
  MaybeNumber element = formulas.of(x, at);
  for (const Value step : steps) element = element ? formulas.applied(step, {*element}) : std::nullopt;
  if (!element) return std::nullopt;
  const std::optional<Dim> count = sum_over_indices(element->value, ranges);
  if (!count) return std::nullopt;
  Shape slacks;
  for (const Dim& slack : formulas.arithmetic.slacks()) {
    const std::optional<Dim> least = least_over_indices(slack, ranges);
    if (!least) return std::nullopt;
    slacks.push_back(*least);
  }
  for (const Dim& slack : slacks)
    require_at_most(0, slack, "a mask is computed from floats too large to be exact");
  return max(*count, 0);
} catch (const Error&) {
  return std::nullopt;  // A formula overflows or grows too long, which fixed sizes would not.
}

}  // namespace ingot
