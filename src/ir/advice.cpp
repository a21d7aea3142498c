#include "ir/advice.h"

namespace ingot {
namespace {

std::string_view placeholder_for(const std::string& axis) { return axis == "N" ? "SIZE" : "N"; }

}  // namespace

std::string dim_flag(const std::string& axis) {
  return fmt::format("--dim {}={}", axis, placeholder_for(axis));
}

Error ask_for_sizes(const std::string& problem, const std::vector<Dim>& sizes) {
  std::vector<Need> needs;
  std::string flags;
  for (const Dim& size : sizes) {
    for (const Dim& axis : size.variables()) {
      const Need need{Need::Kind::AxisSize, axis.text()};
      if (std::ranges::find(needs, need) != needs.end()) continue;
      needs.push_back(need);
      flags += " " + dim_flag(need.name);
    }
  }
  return Error(needs.empty() ? problem : problem + "; give" + flags, needs);
}

Error ask_for_equal_sizes(const std::string& problem, const Dim& a, const Dim& b) {
  const Dim gap = a - b;
  if (gap.is_constant()) return Error(problem);
  const std::vector<Dim> axes = gap.variables();
  const std::string axis = axes[0].text();
  const std::optional<Dim> slope = axes.size() == 1 ? gap.coefficient_of(axis) : std::nullopt;
  if (!slope) return ask_for_sizes(problem, {a, b});
  const std::optional<Dim> size = exact_div(-Dim(gap.constant_term()), *slope);
  if (!size || size->value() < 0 || size->value() > limits::kAxisSize) return Error(problem);
  return Error(
      fmt::format("{}; give {}, where {} is {}", problem, dim_flag(axis), placeholder_for(axis), *size),
      {{Need::Kind::AxisSize, axis}});
}

}  // namespace ingot
