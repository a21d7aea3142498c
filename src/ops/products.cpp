#include "ops/products.h"

#include <cctype>
#include <ranges>

#include "ir/equal_sizes.h"
#include "support/error.h"

namespace ingot {
namespace {

// Letters are their own labels. Axes that broadcast count up to -1, so that they align at their ends.
struct Factor {
  Value value;
  Axes labels;

  int axis_of(int label) const { return static_cast<int>(std::ranges::find(labels, label) - labels.begin()); }
  bool has(int label) const { return axis_of(label) < std::ssize(labels); }
};

// An axis of size 1 that meets a longer one is as good as absent.
void drop_broadcast_axes(Factor& factor, const Factor& other) {
  for (int axis = factor.value.rank(); axis-- > 0;) {
    const int label = factor.labels[axis];
    if (factor.value.dim(axis) != 1 || !other.has(label) || other.value.dim(other.axis_of(label)) == 1)
      continue;
    factor.value = squeeze(factor.value, axis);
    factor.labels.erase(factor.labels.begin() + axis);
  }
}

// Run-time axes that differ may be 1 too.
void align_broadcast_axes(Factor& a, Factor& b) {
  for (const int label : a.labels) {
    if (!b.has(label)) continue;
    const Dim size = broadcast_shapes({a.value.dim(a.axis_of(label))}, {b.value.dim(b.axis_of(label))})[0];
    for (Factor* factor : {&a, &b}) {
      Shape shape = factor->value.shape();
      shape[factor->axis_of(label)] = size;
      factor->value = broadcast_to(factor->value, shape);
    }
  }
}

void take_diagonals(Factor& factor) {
  for (int axis = factor.value.rank(); axis-- > 0;) {
    const int first = factor.axis_of(factor.labels[axis]);
    if (first == axis) continue;
    require_equal(factor.value.dim(first), factor.value.dim(axis), "the axes of a diagonal differ in size");
    const Value positions = iota(DType::I32, factor.value.dim(axis));
    factor.value = gather(move_axis(factor.value, axis, first + 1), {positions, positions}, first);
    factor.labels.erase(factor.labels.begin() + axis);
  }
}

void sum_unless(Factor& factor, const Axes& wanted) {
  Axes summed;
  Axes kept;
  for (int axis = 0; axis < factor.value.rank(); ++axis) {
    const int label = factor.labels[axis];
    std::ranges::count(wanted, label) ? kept.push_back(label) : summed.push_back(axis);
  }
  if (!summed.empty()) factor = {sum(factor.value, summed), kept};
}

// Keeps those of the wanted labels that the factors have, in that order.
Factor multiply_factors(Factor a, Factor b, const Axes& wanted) {
  drop_broadcast_axes(a, b);
  drop_broadcast_axes(b, a);
  align_broadcast_axes(a, b);
  sum_unless(a, joined(wanted, b.labels));
  sum_unless(b, joined(wanted, a.labels));
  Axes result;
  for (const int label : wanted) {
    if ((a.has(label) || b.has(label)) && !std::ranges::count(result, label)) result.push_back(label);
  }
  return {contract(a.value, a.labels, b.value, b.labels, result), result};
}

int count_letters(std::string_view term) {
  return static_cast<int>(std::ranges::count_if(term, [](unsigned char c) { return std::isalpha(c) != 0; }));
}

Axes parse_term(std::string_view term, int unnamed) {
  Axes labels;
  for (; !term.empty(); term.remove_prefix(1)) {
    if (term.starts_with("...")) {
      labels = joined(labels, axis_range(-std::exchange(unnamed, 0), 0));
      term.remove_prefix(2);
    } else if (term[0] != ' ') {
      require(count_letters(term.substr(0, 1)) == 1, "an einsum equation cannot contain '{}'", term[0]);
      labels.push_back(static_cast<unsigned char>(term[0]));
    }
  }
  return labels;
}

// The broadcast axes, and then the letters that occur once, sorted.
Axes implicit_result(const std::vector<Factor>& factors, int unnamed) {
  std::map<int, int> counts;
  for (const Factor& factor : factors) {
    for (const int label : factor.labels) ++counts[label];
  }
  Axes labels = axis_range(-unnamed, 0);
  for (const auto& [label, count] : counts) {
    if (label > 0 && count == 1) labels.push_back(label);
  }
  return labels;
}

}  // namespace

Value matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply the shapes {} and {}", a.shape(), b.shape());
  const auto factor = [](Value x, const Axes& matrix) {
    return Factor{x, x.rank() == 1 ? Axes{'k'} : joined(axis_range(2 - x.rank(), 0), matrix)};
  };
  Factor left = factor(a, transpose_a ? Axes{'k', 'i'} : Axes{'i', 'k'});
  Factor right = factor(b, transpose_b ? Axes{'j', 'k'} : Axes{'k', 'j'});
  // The summed axis does not broadcast.
  const Dim terms = common_size(a.dim(left.axis_of('k')), b.dim(right.axis_of('k')),
                                fmt::format("cannot multiply the shapes {} and {}", a.shape(), b.shape()));
  for (Factor* side : {&left, &right}) {
    Shape shape = side->value.shape();
    shape[side->axis_of('k')] = terms;
    side->value = respelt(side->value, shape);
  }
  return multiply_factors(left, right,
                          joined(axis_range(2 - std::max(a.rank(), b.rank()), 0), Axes{'i', 'j'}))
      .value;
}

Value einsum(std::string_view equation, const Values& operands) {
  const size_t arrow = equation.find("->");
  const std::string_view left = equation.substr(0, arrow);
  require(std::ranges::count(left, ',') + 1 == std::ssize(operands),
          "the equation '{}' is not for {} operands", equation, operands.size());
  std::vector<Factor> factors;
  int unnamed = 0;
  size_t start = 0;
  for (const Value operand : operands) {
    const std::string_view term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const int others = std::max(operand.rank() - count_letters(term), 0);
    factors.push_back({operand, parse_term(term, others)});
    require(std::ssize(factors.back().labels) == operand.rank(), "'{}' does not fit the shape {}", term,
            operand.shape());
    unnamed = std::max(unnamed, others);
  }
  const Axes result = arrow == std::string_view::npos ? implicit_result(factors, unnamed)
                                                      : parse_term(equation.substr(arrow + 2), unnamed);
  for (Factor& factor : factors) take_diagonals(factor);
  Factor total = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Axes wanted = result;
    for (const Factor& later : part(factors, i + 1)) wanted = joined(wanted, later.labels);
    total = multiply_factors(total, factors[i], wanted);
  }
  sum_unless(total, result);
  Axes order;
  for (const int label : result) {
    require(total.has(label) && std::ranges::count(result, label) == 1,
            "each result letter of '{}' must occur once in the result, and in an operand", equation);
    order.push_back(total.axis_of(label));
  }
  return transpose(total.value, order);
}

}  // namespace ingot
