// A convolution is a Contract of a sliding-window View with constant weights. Along one or two of its windows
// it becomes
//
//     transform pieces of the input  ->  one matrix product for each point  ->  interpolate the outputs
//
// The transforms are elementwise arithmetic on strided views, which lowering merges into one kernel each.
//
// Each output is made of its own window alone, but of terms that cancel. That would turn an infinity into
// NaN, and lose digits beside a huge input. So the products are scaled to overflow early, and an output that
// is not finite is repaired by the direct sum, which is computed only where it is needed.
#include <cmath>
#include <numeric>

#include "ir/builder.h"
#include "ir/exactness.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/growth.h"
#include "passes/passes.h"
#include "passes/toom_cook.h"

namespace ingot {
namespace {

constexpr double kMostErrorGrowth = 11;
constexpr double kMostWeightGrowth = 4;
constexpr int kMostPoints = 48;
// Terms overflow from 2^16 on. A network whose values pass that would not run in float16 either.
constexpr double kOverflowScale = 0x1p112;

// Costs, in multiply-adds of one vector.
constexpr double kVectorLanes = 16;
constexpr double kCostOfTransformedVector = 8;  // To store it and load it again.
constexpr double kCostOfEachTransform = 2;
constexpr double kCostOfOutputVector = 6;
constexpr double kCostOfWeightVector = 6;
constexpr double kLeastSpeedup = 1.15;

// An axis of the input that two axes of the view slide along.
struct SlidingAxis {
  int source, place, tap;
};

struct TransformedAxis : SlidingAxis {
  ToomCook rule;
};
using Transforms = std::vector<TransformedAxis>;

// An axis that no window slides along is a batch, which may be one row.
double typical_size(const Dim& size, bool is_window) {
  const auto one_row = [](const Atom& axis) { return std::optional<Dim>(std::max<int64_t>(axis.least, 1)); };
  return static_cast<double>(estimate(is_window ? size : size.substitute(one_row)));
}

int position_of(const Axes& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

// Applies `transform` along one side of a row-major grid of values, whose later sides hold `inner` values.
Values along_side(const Values& grid, size_t side, size_t inner,
                  const std::function<Values(const Values&)>& transform) {
  Values result;
  for (size_t first = 0; first < grid.size(); first += side * inner) {
    const size_t start = result.size();
    for (size_t column = 0; column < inner; ++column) {
      Values line;
      for (size_t i = 0; i < side; ++i) line.push_back(grid[first + i * inner + column]);
      line = transform(line);
      result.resize(start + line.size() * inner);
      for (size_t i = 0; i < line.size(); ++i) result[start + i * inner + column] = line[i];
    }
  }
  return result;
}

Values along_each_side(Values grid, const Transforms& transforms,
                       Values (ToomCook::*step)(const Values&) const) {
  size_t inner = grid.size();
  for (const TransformedAxis& axis : transforms) {
    inner /= axis.rule.points();
    grid = along_side(grid, axis.rule.points(), inner, std::bind_front(step, &axis.rule));
  }
  return grid;
}

class FastConvolution {
 public:
  FastConvolution(const Contract& op, Value patches, const Tensor& weights)
      : op_(op), view_(*patches.as<View>()), input_(patches.operand(0)), weights_(weights) {}

  struct Trade {
    double gain;   // In the units of the costs.
    double bytes;  // Of the further weights.
  };
  Trade trade() const {
    const Transforms transforms = choose();
    double bytes = static_cast<double>(weights_.bytes());
    for (const TransformedAxis& axis : transforms)
      bytes *= static_cast<double>(axis.rule.points()) / axis.rule.taps();
    return {cost_of({}) - cost_of(transforms), bytes};
  }

  // The convolution times kOverflowScale.
  Value build() const {
    const Transforms transforms = choose();
    const Value filters = transforms.empty() ? Value{} : transform_weights(transforms);
    return filters ? interpolate(multiply(transform_input(transforms), filters, transforms), transforms)
                   : Value{};
  }

 private:
  bool in_weights(int label) const { return std::ranges::count(op_.labels[1], label) > 0; }
  int label_of(int view_axis) const { return op_.labels[0][view_axis]; }
  const Dim& places(const SlidingAxis& axis) const { return view_.axes[axis.place].extent; }
  Dim pieces(const TransformedAxis& axis) const { return ceil_div(places(axis), axis.rule.outputs()); }

  std::vector<SlidingAxis> sliding_axes() const {
    std::vector<SlidingAxis> found;
    for (int source = 0; source < input_.rank(); ++source) {
      Axes readers = axis_range(0, static_cast<int>(view_.axes.size()));
      std::erase_if(readers, [&](int axis) { return view_.axes[axis].source != source; });
      if (readers.size() != 2 || view_.axes[readers[0]].step != 1 || view_.axes[readers[1]].step != 1)
        continue;
      std::ranges::sort(readers, {}, [&](int axis) { return label_of(axis); });
      const int place = label_of(readers[0]);
      const int tap = label_of(readers[1]);
      if (place < op_.rank && !in_weights(place) && tap >= op_.rank && in_weights(tap))
        found.push_back({source, readers[0], readers[1]});
    }
    return found;
  }

  double cost_of(const Transforms& transforms) const {
    double positions = 1;
    double inputs = 1;  // Channels, and the taps that stay in the sum.
    double channels = 1;
    for (int axis = 0; axis < std::ssize(view_.axes); ++axis) {
      const View::Axis& read = view_.axes[axis];
      const bool slides = read.source != View::kRepeat &&
                          std::ranges::count(view_.axes, read.source, &View::Axis::source) > 1;
      const double size = typical_size(read.extent, slides);
      (label_of(axis) < op_.rank ? positions : inputs) *= size;
      if (label_of(axis) >= op_.rank && !slides) channels *= size;
    }
    double features = 1;
    double weight_growth = 1;
    for (int axis = 0; axis < weights_.rank(); ++axis) {
      if (std::ranges::count(op_.labels[0], op_.labels[1][axis]) == 0)
        features *= static_cast<double>(weights_.shape()[axis]);
    }
    double products = positions;
    for (const TransformedAxis& axis : transforms) {
      products *= typical_size(pieces(axis), true) * axis.rule.points() / typical_size(places(axis), true);
      inputs /= axis.rule.taps();
      weight_growth *= static_cast<double>(axis.rule.points()) / axis.rule.taps();
    }
    if (weight_growth > kMostWeightGrowth) return HUGE_VAL;
    const double feature_vectors = std::ceil(features / kVectorLanes);
    const double direct = products * inputs * feature_vectors + static_cast<double>(weights_.size()) *
                                                                    weight_growth / kVectorLanes *
                                                                    kCostOfWeightVector;
    if (transforms.empty()) return direct / kLeastSpeedup;
    if (std::min(features, channels) < kVectorLanes / 2) return HUGE_VAL;
    return direct + positions * feature_vectors * kCostOfOutputVector +
           products * (std::ceil(channels / kVectorLanes) + feature_vectors) *
               (kCostOfTransformedVector + kCostOfEachTransform * static_cast<double>(transforms.size()));
  }

  Transforms choose() const {
    std::vector<Transforms> choices(1);
    for (const SlidingAxis& axis : sliding_axes()) {
      const int64_t taps = view_.axes[axis.tap].extent.value();
      for (const Transforms& earlier : std::vector(choices)) {
        if (earlier.size() < 2 && ToomCook::suits(taps))
          choices.push_back(joined(earlier, Transforms{{axis, ToomCook(static_cast<int>(taps))}}));
      }
    }
    std::erase_if(choices, [](const Transforms& transforms) {
      double growth = 1;
      for (const TransformedAxis& axis : transforms) growth *= axis.rule.error_growth();
      return growth > kMostErrorGrowth || points_of(transforms) > kMostPoints;
    });
    return std::ranges::min(choices, {}, [&](const Transforms& transforms) { return cost_of(transforms); });
  }

  static int points_of(const Transforms& transforms) {
    int points = 1;
    for (const TransformedAxis& axis : transforms) points *= axis.rule.points();
    return points;
  }

  // [points, the weights' other axes..], or nothing if a weight is or becomes infinite. Nothing too if a
  // filter has a hole, as a masked one does: the input there would reach the output through its rounding.
  Value transform_weights(const Transforms& transforms) const {
    Extents shape = weights_.shape();
    std::vector<std::vector<double>> factors{{kOverflowScale}};  // By point and tap.
    Extents tap_offsets{0};
    for (const TransformedAxis& axis : transforms) {
      const int own = position_of(op_.labels[1], label_of(axis.tap));
      shape[own] = 1;
      for (const int64_t offset : std::exchange(tap_offsets, {})) {
        for (int tap = 0; tap < axis.rule.taps(); ++tap)
          tap_offsets.push_back(offset + tap * weights_.strides()[own]);
      }
      for (const std::vector<double>& earlier : std::exchange(factors, {})) {
        for (int point = 0; point < axis.rule.points(); ++point) {
          std::vector<double>& row = factors.emplace_back();
          for (const double factor : earlier) {
            for (int tap = 0; tap < axis.rule.taps(); ++tap)
              row.push_back(factor * axis.rule.filter_factor(point, tap));
          }
        }
      }
    }
    Tensor result(DType::F32, joined(Extents{std::ssize(factors)}, shape));
    std::vector<double> filter(tap_offsets.size());
    bool usable = true;
    walk<2>(shape, {weights_.strides(), dense_strides(shape)}, [&](const auto& at) {
      for (size_t tap = 0; tap < filter.size(); ++tap) filter[tap] = weights_.real(at[0] + tap_offsets[tap]);
      const int64_t holes = std::ranges::count(filter, 0.0);
      usable &= holes == 0 || holes == std::ssize(filter);
      for (int64_t point = 0; point < std::ssize(factors); ++point) {
        const double value = std::inner_product(filter.begin(), filter.end(), factors[point].begin(), 0.0);
        usable &= std::isfinite(static_cast<float>(value));
        result.set_real(point * result.strides()[0] + at[1], value);
      }
    });
    return usable ? constant(result) : Value{};
  }

  // The input with pieces along the transformed axes, and the points as a new axis after them.
  Value transform_input(const Transforms& transforms) const {
    Value x = input_;
    for (const TransformedAxis& axis : transforms) {
      x = slice(x, axis.source, view_.starts[axis.source], places(axis) + axis.rule.taps() - 1);
      Shape padding = x.shape();
      padding[axis.source] = pieces(axis) * axis.rule.outputs() - places(axis);
      x = concat({x, zeros({x.dtype(), padding})}, axis.source);
    }
    Values grid{x};
    for (const TransformedAxis& axis : transforms) {
      for (const Value whole : std::exchange(grid, {})) {
        for (int i = 0; i < axis.rule.points(); ++i)
          grid.push_back(slice(whole, axis.source, i, pieces(axis), axis.rule.outputs()));
      }
    }
    return stack(along_each_side(grid, transforms, &ToomCook::transform_data), transforms.back().source + 1);
  }

  int last_place(const Transforms& transforms) const {
    return std::max(label_of(transforms.front().place), label_of(transforms.back().place));
  }

  // The result likewise, with pieces and points.
  Value multiply(Value transformed, Value filters, const Transforms& transforms) const {
    constexpr int kPoint = -1;
    const int new_source = transforms.back().source + 1;
    View windows = view_;
    for (const TransformedAxis& axis : transforms) {
      windows.starts[axis.source] = 0;
      windows.axes[axis.place].extent = pieces(axis);
      windows.axes[axis.tap].extent = 1;
    }
    for (View::Axis& axis : windows.axes) axis.source += axis.source >= new_source ? 1 : 0;
    windows.starts.insert(windows.starts.begin() + new_source, 0);
    windows.axes.push_back({points_of(transforms), new_source});
    Axes result = axis_range(0, op_.rank);
    result.insert(result.begin() + last_place(transforms) + 1, kPoint);
    return contract(view(transformed, windows), joined(op_.labels[0], Axes{kPoint}), filters,
                    joined(Axes{kPoint}, op_.labels[1]), result);
  }

  Value interpolate(Value products, const Transforms& transforms) const {
    Values grid;
    for (int point = 0; point < points_of(transforms); ++point)
      grid.push_back(take(products, last_place(transforms) + 1, point));
    grid = along_each_side(grid, transforms, &ToomCook::interpolate);
    // Each piece's outputs go on an axis of their own after the pieces', so that joining the two moves
    // nothing.
    Shape apart = grid[0].shape();
    Shape together = apart;
    const auto axis_of_outputs = [&](const TransformedAxis& axis) {
      return label_of(axis.place) +
             (transforms.size() > 1 && label_of(axis.place) == last_place(transforms) ? 2 : 1);
    };
    for (const TransformedAxis& axis : transforms) together[label_of(axis.place)] *= axis.rule.outputs();
    apart.insert(apart.begin() + last_place(transforms) + 1, 1);
    if (transforms.size() > 1)
      apart.insert(apart.begin() + std::min(label_of(transforms[0].place), label_of(transforms[1].place)) + 1,
                   1);
    for (Value& piece : grid) piece = reshape(piece, apart);
    for (const TransformedAxis& axis : Transforms(transforms.rbegin(), transforms.rend())) {
      grid = along_side(grid, axis.rule.outputs(), 1,
                        [&](const Values& line) { return Values{concat(line, axis_of_outputs(axis))}; });
    }
    Value y = reshape(grid[0], together);
    for (const TransformedAxis& axis : transforms) y = slice(y, label_of(axis.place), 0, places(axis));
    return y;
  }

  const Contract& op_;
  const View& view_;
  Value input_;
  const Tensor& weights_;
};

std::optional<FastConvolution> as_convolution(const Node& node, const Values& operands) {
  const auto* op = node.as<Contract>();
  if (!op || node.types[0].dtype != DType::F32 || !operands[0].as<View>() || !operands[1].as<Constant>())
    return std::nullopt;
  return FastConvolution(*op, operands[0], operands[1].as<Constant>()->value);
}

// Those that gain most for their further weights, as far as the object may grow.
std::unordered_set<const Node*> worth_their_weights(const Graph& graph) {
  const AheadOfSteps exact(graph);
  std::vector<std::pair<const Node*, FastConvolution::Trade>> trades;
  for_each_node(graph.body, [&](const Node& node) {
    const std::optional<FastConvolution> convolution = as_convolution(node, node.operands);
    if (convolution && !exact.contains({&node})) trades.emplace_back(&node, convolution->trade());
  });
  std::ranges::sort(trades, {}, [](const auto& each) {
    return std::pair(-each.second.gain / each.second.bytes, each.first->id);
  });
  std::unordered_set<const Node*> chosen;
  double room = room_to_grow(graph);
  for (const auto& [node, trade] : trades) {
    if (trade.gain <= 0 || trade.bytes > room) continue;
    room -= trade.bytes;
    chosen.insert(node);
  }
  return chosen;
}

Value rewrite_convolution(const Site& site) {
  const std::optional<FastConvolution> convolution = as_convolution(site.node, site.operands);
  // Weights that several layers share could end up stored in two forms.
  if (!convolution || site.shared.contains(site.operands[1]) || !has_trained_weights(site.operands))
    return {};
  const Value scaled = convolution->build();
  if (!scaled) return {};
  const Value is_finite = abs(scaled) < HUGE_VAL;
  const Value fast = scaled * (1 / kOverflowScale);
  return select(is_finite, fast, Builder::current().add(site.node.primitive, site.operands));
}

}  // namespace

Graph use_winograd(const Graph& graph) {
  const std::unordered_set<const Node*> chosen = worth_their_weights(graph);
  return rewrite(graph, [&](const Site& site) {
    return chosen.contains(&site.node) ? rewrite_convolution(site) : Value{};
  });
}

}  // namespace ingot
