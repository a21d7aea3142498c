#include "tools/judge.h"

#include <cfloat>
#include <cmath>

namespace ingot {
namespace {

// An error that rounding explains may be this many times the tolerance before the model is ill-conditioned.
constexpr double kRoundingOverTolerance = 100;

}  // namespace

std::string Finding::text() const {
  if (worst.position < 0) return worst.text();
  if (size == 0) return "empty";
  if (verdict == Verdict::Agrees) {
    return worst.relative == 0 ? "equal" : fmt::format("every element agrees; at worst, {}", worst.text());
  }
  return fmt::format("{} of {} elements {}; {}{}", count, size, count == 1 ? "disagrees" : "disagree",
                     worst.text(),
                     allowed > 0 && std::isfinite(worst.wanted) ? fmt::format(" +- {:.2g}", allowed) : "");
}

Finding Judge::operator()(size_t output, const Tensor& found, const Tensor& wanted) {
  if (!are_comparable(found, wanted) || found.shape() != exact().outputs[output].shape())
    return {Verdict::Wrong, {HUGE_VAL, -1}};
  const Tensor a = found.dense();
  const Tensor b = wanted.dense();
  const double typical = typical_magnitude(b);
  Finding finding = by_bounds_so_far(output, a, b, typical);
  while (finding.verdict == Verdict::Wrong && bounds_.widen())
    finding = by_bounds_so_far(output, a, b, typical);
  return finding;
}

Finding Judge::by_bounds_so_far(size_t output, const Tensor& found, const Tensor& wanted,
                                double typical) const {
  const DType dtype = found.dtype();
  const double tolerance = is_float(dtype) ? tolerance_ : 0;
  // Some runtimes flush subnormals to zero.
  const double least_scale = (dtype == DType::F64 ? DBL_MIN : FLT_MIN) / std::max(tolerance, DBL_EPSILON);
  const std::vector<double>& bounds = bounds_.of(output);
  Finding finding{.size = found.size()};
  for (int64_t i = 0; i < finding.size; ++i) {
    const double error = error_at(found, wanted, i);
    const double own = std::isfinite(wanted.real(i)) ? std::fabs(wanted.real(i)) : 0;
    // An element that is small because its terms cancel is measured by them.
    const double scale =
        std::max({own, std::min(RoundingBounds::terms_behind(bounds[i], dtype), typical), least_scale});
    const double of_use = kRoundingOverTolerance * tolerance * std::max(own, typical);
    const double allowed = std::max(tolerance * scale, std::min(bounds[i], of_use));
    const Verdict verdict = error <= allowed     ? Verdict::Agrees
                            : error <= bounds[i] ? Verdict::IllConditioned
                                                 : Verdict::Wrong;
    if (verdict < finding.verdict) continue;
    if (verdict > finding.verdict) finding = {.verdict = verdict, .size = finding.size};
    ++finding.count;
    if (const double relative = error / std::max({own, typical, least_scale});
        relative > finding.worst.relative) {
      finding.worst = {relative, i, found.real(i), wanted.real(i), !is_float(dtype)};
      finding.allowed = allowed;
    }
  }
  return finding;
}

}  // namespace ingot
