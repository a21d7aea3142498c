// A dense layer is linear, so it can run ahead of whatever only moves, repeats or mixes its input:
//
//     x[i] . W           becomes   (x . W)[i], which for a constant x is worked out now
//     one_hot(i) . W     becomes   W[i]
//     concat(a, b) . W   becomes   a . Wa + b . Wb, if that lets one of these rules apply to a piece
//     (x . V + b) . W    becomes   x . (V . W) + b . W
//
// Sums change their order, and with it their rounding and where they overflow. The weights must be finite;
// NaN and infinity in the input then give what they gave before. The rules that sum other terms than the
// model does are refused where a result may be exact.
#include <cmath>

#include "ir/exactness.h"
#include "ir/fold.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/costs.h"
#include "passes/dense_layer.h"
#include "passes/growth.h"
#include "passes/passes.h"
#include "passes/positions.h"

namespace ingot {
namespace {

// Costs are in multiply-adds. These three are for each element.
constexpr double kCostOfStoring = 4;
constexpr double kCostOfGatheringRows = 3;
constexpr double kCostOfGatheringElements = 16;
constexpr double kWorthwhileShare = 0.8;

constexpr int kMostStepsBack = 10;
constexpr double kMostPrecomputedProducts = 1 << 28;
// How much larger than before the terms may be that cancel in a sum.
constexpr double kMostCancellation = 16;

Tensor matrix_rows(const Tensor& matrix, int64_t first, int64_t count) {
  return matrix.view({count, matrix.shape()[1]}, matrix.strides(), first * matrix.strides()[0]);
}

bool all_finite(const Tensor& tensor) { return all_within(tensor, std::numeric_limits<double>::max()); }

// Whether some row or column of one matrix is much larger than that of the other.
bool outweighs(const Tensor& matrix, const Tensor& other) {
  const Extents& shape = matrix.shape();
  std::vector<double> rows(shape[0]);
  std::vector<double> columns(shape[1]);
  walk<4>(shape, {matrix.strides(), other.strides(), Extents{1, 0}, Extents{0, 1}}, [&](const auto& at) {
    const double excess = std::fabs(matrix.real(at[0])) - kMostCancellation * std::fabs(other.real(at[1]));
    rows[at[2]] += excess;
    columns[at[3]] += excess;
  });
  return std::ranges::max(joined(rows, columns)) > 0;
}

// Whether the product of two layers' weights stays in range, and the first lets no single input overflow.
bool multiply_safely(const Tensor& first, const Tensor& second) {
  return all_within(first, 1) && !all_within(first, 1 / kLargestRegroupedWeight) &&
         !all_within(second, 1 / kLargestRegroupedWeight);
}

// Whether an infinite input makes every output of the two layers NaN, by meeting both signs or a zero.
bool mixes_signs(const Tensor& first, const Tensor& second) {
  const auto mixed = [&](int64_t from, int64_t to) {
    const auto path = [&](int64_t via) {
      return first.real(from * first.strides()[0] + via * first.strides()[1]) *
             second.real(via * second.strides()[0] + to * second.strides()[1]);
    };
    for (int64_t via = 0; via < first.shape()[1]; ++via) {
      if (path(via) == 0 || (path(via) < 0) != (path(0) < 0)) return true;
    }
    return false;
  };
  for (int64_t from = 0; from < first.shape()[0]; ++from) {
    for (int64_t to = 0; to < second.shape()[1]; ++to) {
      if (!mixed(from, to)) return false;
    }
  }
  return true;
}

// The index of a one-hot encoding along the axis, which has a size of 1 there.
Value one_hot_index(Value x, int axis) {
  const auto holds = [&](int operand, double number) { return known_number(x.operand(operand)) == number; };
  if (!x.is(ScalarOp::Cast) && !(x.is(ScalarOp::Select) && holds(1, 1) && holds(2, 0))) return {};
  const Value match = x.operand(0);
  for (int side = 0; side < 2 && match.is(ScalarOp::Equal); ++side) {
    const auto positions = as_positions(match.operand(side));
    if (positions && positions->axis == axis && positions->scale == 1)
      return without_repeats(match.operand(1 - side), axis);
  }
  return {};
}

// A matrix to be applied along an axis of x.
struct Projection {
  Value x;
  int axis;
  Tensor weights;
  int steps_back = 0;
  bool exclusive = true;  // Whether x has no other use.

  int64_t units() const { return weights.shape()[1]; }
  Shape shape() const {
    Shape projected = x.shape();
    projected[axis] = units();
    return projected;
  }
};

// A way to compute a Projection.
struct Route {
  double cost;
  std::function<Value()> build;
};

class Projector {
 public:
  Projector(const Site& site, const AheadOfSteps& exact) : site_(site), exact_(exact) {}

  Value run() const {
    const std::optional<DenseLayer> layer = as_dense_layer(site_.node, site_.operands);
    if (!layer || !may_replace(layer->stored_weights)) return {};
    const Projection whole{layer->input, layer->axis, layer->weights, 0,
                           !site_.shared.contains(layer->input)};
    const Route route = best(whole);
    if (route.cost >= kWorthwhileShare * direct(whole).cost || !all_finite(layer->weights)) return {};
    return view(route.build(), layer->arrangement);
  }

 private:
  // Weights that others use too would be stored twice.
  bool may_replace(Value weights) const { return !site_.shared.contains(weights); }

  bool may_regroup(const Projection& p) const {
    return !exact_.contains({&site_.node}) && has_trained_weights(site_.operands) &&
           all_within(p.weights, kLargestRegroupedWeight);
  }

  Projection back(const Projection& p, Value x, int axis) const {
    return {x, axis, p.weights, p.steps_back + 1, p.exclusive && !site_.shared.contains(x)};
  }

  static Route direct(const Projection& p) {
    return {typical_size(p.x.shape()) * static_cast<double>(p.units()),
            [p] { return apply_matrix(p.x, p.axis, p.weights); }};
  }

  // A tie goes to the earlier place, where equal projections meet.
  Route best(const Projection& p) const {
    const std::optional<Route> early = p.steps_back < kMostStepsBack ? earlier(p) : std::nullopt;
    return early && early->cost <= direct(p).cost ? *early : direct(p);
  }

  std::optional<Route> earlier(const Projection& p) const {
    if (p.x.as<Constant>()) return precomputed(p);
    if (p.x.as<Reshape>()) return before_reshape(p);
    if (p.x.as<View>()) return before_view(p);
    if (p.x.as<Gather>()) return before_gather(p);
    if (p.x.as<Concat>()) return before_concat(p);
    if (p.x.as<Contract>()) return before_layer(p);
    if (p.x.is(ScalarOp::Add)) return before_bias(p);
    return before_one_hot(p);
  }

  static std::optional<Route> precomputed(const Projection& p) {
    const double bytes = typical_size(p.shape()) * size_of(p.x.dtype());
    const double freed = (p.exclusive && !is_large_and_narrow(p.x) ? typical_bytes(p.x) : 0) +
                         static_cast<double>(p.weights.bytes());
    if (bytes > std::max(kSmallTableBytes, freed) || direct(p).cost > kMostPrecomputedProducts)
      return std::nullopt;
    return Route{0, [p] { return constant(apply_matrix(p.x.as<Constant>()->value, p.axis, p.weights)); }};
  }

  std::optional<Route> before_reshape(const Projection& p) const {
    const auto axis = axis_after_reshape(p.x.shape(), p.axis, p.x.operand(0).shape());
    if (!axis) return std::nullopt;
    const Route inner = best(back(p, p.x.operand(0), *axis));
    return Route{inner.cost, [p, inner] { return reshape(inner.build(), p.shape()); }};
  }

  static bool is_no_larger(Value source, Value x) {
    const Dim size = product(source.shape());
    const std::optional<Dim> copies = exact_div(product(x.shape()), size);
    return copies || surely_at_most(size, product(x.shape()));
  }

  std::optional<Route> before_view(const Projection& p) const {
    View moved = *p.x.as<View>();
    const Value source = p.x.operand(0);
    const View::Axis read = moved.axes[p.axis];
    if (read.source == View::kRepeat || read.step != 1 || read.extent != source.dim(read.source) ||
        !is_no_larger(source, p.x))
      return std::nullopt;
    moved.axes[p.axis].extent = p.units();
    const Route inner = best(back(p, source, read.source));
    return Route{inner.cost, [moved, inner] { return view(inner.build(), moved); }};
  }

  // The result is gathered, and x itself need no longer be.
  static double gathering(const Projection& p, bool whole_rows) {
    return (typical_size(p.shape()) - (p.exclusive ? typical_size(p.x.shape()) : 0)) *
           (whole_rows ? kCostOfGatheringRows : kCostOfGatheringElements);
  }

  std::optional<Route> before_gather(const Projection& p) const {
    const Gather op = *p.x.as<Gather>();
    const Value data = p.x.operand(0);
    const Values indices = part(p.x.node->operands, 1);
    const int after = op.axis + indices[0].rank() - op.batch_rank;
    if (p.axis < op.batch_rank || (p.axis >= op.axis && p.axis < after)) return std::nullopt;
    if (!data.as<Constant>() && !is_no_larger(data, p.x)) return std::nullopt;
    const Projection source = back(p, data, p.axis < op.axis ? p.axis : p.axis + data.rank() - p.x.rank());
    const std::optional<Route> inner = data.as<Constant>() ? precomputed(source) : best(source);
    if (!inner) return std::nullopt;
    return Route{inner->cost + gathering(p, after < p.x.rank()),
                 [=] { return gather(inner->build(), indices, op.axis, op.batch_rank); }};
  }

  // An index that is out of range encodes as zeros.
  static std::optional<Route> before_one_hot(const Projection& p) {
    const Value index = one_hot_index(p.x, p.axis);
    if (!index) return std::nullopt;
    return Route{gathering(p, p.axis == p.x.rank() - 1), [p, index] {
                   const Value table = concat({constant(p.weights), zeros({p.x.dtype(), {1, p.units()}})}, 0);
                   const Value row = squeeze(index, p.axis);
                   // The gather clamps the indices that are too large.
                   return move_axis(gather(table, {select(row < 0, p.weights.shape()[0], row)}, 0), -1,
                                    p.axis);
                 }};
  }

  std::optional<Route> before_layer(const Projection& p) const {
    const std::optional<DenseLayer> first = as_dense_layer(*p.x.node, p.x.node->operands);
    if (!first || first->arrangement.axes[p.axis].source != first->axis) return std::nullopt;
    const double inputs = typical_size(first->input.shape());
    const auto hidden = static_cast<double>(p.weights.shape()[0]);
    const auto units = static_cast<double>(p.units());
    const bool replaces_first =
        p.exclusive && may_replace(first->stored_weights) && !is_large_and_narrow(first->stored_weights);
    const double cost = inputs * (units + kCostOfStoring - (replaces_first ? hidden : 0));
    if (cost >= kWorthwhileShare * direct(p).cost ||
        static_cast<double>(first->weights.size()) * units > kMostPrecomputedProducts || !may_regroup(p) ||
        !multiply_safely(first->weights, p.weights) || !mixes_signs(first->weights, p.weights))
      return std::nullopt;
    View arrangement = first->arrangement;
    arrangement.axes[p.axis].extent = p.units();
    return Route{cost, [=] {
                   const Value infinity_as_nan = first->input + first->input * 0;
                   const Tensor weights = apply_matrix(first->weights, 1, p.weights);
                   return view(apply_matrix(infinity_as_nan, first->axis, weights), arrangement);
                 }};
  }

  std::optional<Route> before_bias(const Projection& p) const {
    for (const int side : {1, 0}) {
      Value bias = p.x.operand(side);
      for (int axis = 0; bias && axis < bias.rank(); ++axis)
        bias = axis == p.axis ? bias : without_repeats(bias, axis);
      if (!bias || !bias.as<Constant>() || !all_within(bias.as<Constant>()->value, kMostCancellation))
        continue;
      const Value rest = p.x.operand(1 - side);
      if (!rest.before<Reshape>().as<Contract>() || !may_regroup(p)) continue;
      const Route inner = best(back(p, rest, p.axis));
      return Route{inner.cost + typical_size(p.shape()), [=] {
                     return inner.build() +
                            constant(apply_matrix(bias.as<Constant>()->value, p.axis, p.weights));
                   }};
    }
    return std::nullopt;
  }

  // The terms of (a - b) . W cancel after the sum, with fewer digits. That is harmless where b . V is also
  // added, as in an edge convolution, and V is not much smaller than W: its rounding error is then as large.
  std::optional<Route> before_difference(const Projection& p, const std::vector<Projection>& siblings) const {
    if (!p.x.is(ScalarOp::Sub)) return std::nullopt;
    const auto beside = std::ranges::find(siblings, p.x.operand(1), &Projection::x);
    if (beside == siblings.end() || !may_regroup(p) || outweighs(p.weights, beside->weights))
      return std::nullopt;
    const Route a = best(back(p, p.x.operand(0), p.axis));
    const Route b = best(back(p, p.x.operand(1), p.axis));
    return Route{a.cost + b.cost + typical_size(p.shape()), [a, b] { return a.build() - b.build(); }};
  }

  std::optional<Route> before_concat(const Projection& p) const {
    if (p.x.as<Concat>()->axis != p.axis) return std::nullopt;
    std::vector<Projection> pieces;
    int64_t start = 0;
    for (const Value piece : p.x.node->operands) {
      if (!piece.dim(p.axis).is_constant()) return std::nullopt;
      pieces.push_back(back(p, piece, p.axis));
      pieces.back().weights = matrix_rows(p.weights, start, piece.dim(p.axis).value());
      start += piece.dim(p.axis).value();
    }
    const double addition = typical_size(p.shape());
    double cost = 0;
    std::vector<Route> apart;
    std::vector<Projection> rest;
    for (const Projection& piece : pieces) {
      const Route route = before_difference(piece, pieces).value_or(best(piece));
      // A second contraction over all the rows is a kernel and a tensor of its own.
      const double separately =
          std::max(route.cost, 0.0) + addition * (is_lookup(piece) ? 1 : kCostOfStoring);
      const bool splits = separately < kWorthwhileShare * direct(piece).cost;
      cost += splits ? separately : direct(piece).cost;
      splits ? apart.push_back(route) : rest.push_back(piece);
    }
    if (apart.empty()) return std::nullopt;
    return Route{cost, [=] {
                   Value total = rest.empty() ? Value{} : project_together(rest);
                   for (const Route& route : apart) total = total ? total + route.build() : route.build();
                   return total;
                 }};
  }

  static bool is_lookup(const Projection& p) { return p.x.before<Reshape>().as<Gather>(); }

  static Value project_together(const std::vector<Projection>& pieces) {
    Values inputs;
    Values weights;
    for (const Projection& piece : pieces) {
      inputs.push_back(piece.x);
      weights.push_back(constant(piece.weights));
    }
    return apply_matrix(concat(inputs, pieces[0].axis), pieces[0].axis, constant_of(concat(weights, 0)));
  }

  const Site& site_;
  const AheadOfSteps& exact_;
};

}  // namespace

Graph project_early(const Graph& graph) {
  const AheadOfSteps exact(graph);
  return rewrite(graph, [&](const Site& site) { return Projector(site, exact).run(); });
}

}  // namespace ingot
