#include "import/axis_bounds.h"

namespace ingot {
namespace {

bool fails_throughout(const Dim& slack, const std::string& axis, AxisBounds range) try {
  // The formula simplifies anew on the narrower range.
  return surely_at_most(slack.substitute({{axis, Dim::axis(axis, range.least, range.most)}}), -1);
} catch (const Error&) {
  return false;  // It overflows there.
}

// Of `valid` and the sizes from there to `invalid`, the last before `fails` holds.
int64_t last_before_failing(int64_t valid, int64_t invalid, const std::function<bool(int64_t)>& fails) {
  while (std::abs(invalid - valid) > 1) {
    const int64_t middle = (valid + invalid) / 2;
    (fails(middle) ? invalid : valid) = middle;
  }
  return valid;
}

void lower_most(AxisBounds& bounds, const std::string& axis, const Dim& slack) {
  // A bound near the limit of all axes, as from n < m, is not worth another import.
  const int64_t highest = std::min(bounds.most, limits::kAxisSize / 2);
  // An axis that can only be empty stays open, so that the sizes that its user has are refused by name.
  const int64_t lowest = std::max<int64_t>(bounds.least, 1);
  const auto fails_from = [&](int64_t size) { return fails_throughout(slack, axis, {size, bounds.most}); };
  if (lowest < highest && fails_from(highest)) bounds.most = last_before_failing(lowest, highest, fails_from);
}

void raise_least(AxisBounds& bounds, const std::string& axis, const std::vector<Dim>& slacks) {
  constexpr int64_t kSearched = 1 << 12;
  for (const Dim& slack : slacks) {
    const auto fails_up_to = [&](int64_t size) {
      return fails_throughout(slack, axis, {bounds.least, size});
    };
    if (fails_up_to(bounds.least)) bounds.least = last_before_failing(bounds.most, bounds.least, fails_up_to);
  }
  // Ranges tell nothing of remainders.
  for (int64_t size = bounds.least; size <= std::min(bounds.most, bounds.least + kSearched); ++size) {
    const auto fails = [&](const Dim& slack) { return fails_throughout(slack, axis, {size, size}); };
    if (std::ranges::any_of(slacks, fails)) continue;
    bounds.least = size;
    return;
  }
}

}  // namespace

std::map<std::string, AxisBounds> bounds_implied_by(const std::vector<Condition>& conditions) {
  std::map<std::string, AxisBounds> bounds;
  std::map<std::string, std::vector<Dim>> on_one_axis;
  for (const Condition& condition : conditions) {
    const std::vector<Dim> axes = condition.slack.variables();
    for (const Dim& axis : axes) {
      AxisBounds& own = bounds.try_emplace(axis.text(), axis.least(), axis.most()).first->second;
      lower_most(own, axis.text(), condition.slack);
    }
    if (axes.size() == 1) on_one_axis[axes[0].text()].push_back(condition.slack);
  }
  for (const auto& [axis, slacks] : on_one_axis) raise_least(bounds[axis], axis, slacks);
  return bounds;
}

}  // namespace ingot
