#include "tools/made_up_sizes.h"

namespace ingot {
namespace {

constexpr int64_t kModerateSize = 24;
constexpr int64_t kLargestTried = 1024;

class SizeSearch {
 public:
  explicit SizeSearch(const Graph& graph) : conditions_(graph.conditions) {}

  void set(const std::vector<Dim>& axes, int64_t size) { sizes = with(axes, size); }
  int64_t unmet() const { return unmet(sizes); }

  // Gives the axes the first size at which the fewest conditions fail. Returns true if that is progress.
  bool improve(const std::vector<Dim>& axes, int64_t preferred) {
    const int64_t before = unmet();
    int64_t fewest = before;
    for (int64_t i = 0; i < kLargestTried && fewest > 0; ++i) {
      const int64_t size = i == 0 ? preferred : (kModerateSize + i - 2) % kLargestTried + 1;
      const int64_t count = unmet(with(axes, size));
      if (count >= fewest) continue;
      fewest = count;
      set(axes, size);
    }
    return fewest < before;
  }

  std::vector<Dim> axes_of_unmet_conditions() const {
    std::vector<Dim> axes;
    for (const Condition& condition : conditions_) {
      if (condition.slack.evaluate(sizes) >= 0) continue;
      for (const Dim& axis : condition.slack.variables()) {
        if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
      }
    }
    return axes;
  }

  AxisSizes sizes;

 private:
  AxisSizes with(const std::vector<Dim>& axes, int64_t size) const {
    AxisSizes changed = sizes;
    for (const Dim& axis : axes) changed[axis.text()] = std::clamp(size, axis.least(), axis.most());
    return changed;
  }

  int64_t unmet(const AxisSizes& tried) const {
    return std::ranges::count_if(
        conditions_, [&](const Condition& condition) { return condition.slack.evaluate(tried) < 0; });
  }

  const std::vector<Condition>& conditions_;
};

}  // namespace

AxisSizes made_up_sizes(const Graph& graph, int64_t batch) {
  std::vector<Dim> leading;
  for (const Value input : graph.inputs()) {
    if (leading.empty() && input.rank() > 0 && !input.dim(0).is_constant()) leading = {input.dim(0)};
  }
  SizeSearch search(graph);
  search.set(graph.axes(), kModerateSize);
  search.set(leading, batch);
  for (bool progress = true; progress && search.unmet() > 0;) {
    std::vector<Dim> axes = search.axes_of_unmet_conditions();
    // Axes that broadcast with the batch must be as long.
    const bool meets_batch = !leading.empty() && std::erase(axes, leading[0]) > 0;
    const int64_t preferred = meets_batch ? batch : kModerateSize;
    progress =
        search.improve(axes, preferred) ||
        std::ranges::any_of(axes, [&](const Dim& axis) { return search.improve({axis}, preferred); }) ||
        search.improve(leading, batch);
  }
  return search.sizes;
}

}  // namespace ingot
