#include "tools/difference.h"

#include <algorithm>
#include <cmath>

namespace ingot {

std::string Difference::text() const {
  if (relative == 0) return "equal";
  if (position < 0) return "the shapes or types differ";
  return fmt::format("element {} is {:.9g}, not {:.9g}", position, found, wanted);
}

bool are_comparable(const Tensor& found, const Tensor& wanted) {
  const bool wider =
      is_float(found.dtype()) && is_float(wanted.dtype()) && size_of(wanted.dtype()) > size_of(found.dtype());
  return (wider || found.dtype() == wanted.dtype()) && found.shape() == wanted.shape();
}

double typical_magnitude(const Tensor& tensor) {
  std::vector<double> values = tensor.reals();
  std::erase_if(values, [](double value) { return value == 0 || !std::isfinite(value); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle, {}, [](double value) { return std::fabs(value); });
  return std::fabs(*middle);
}

bool is_all_nan(const Tensor& tensor) {
  return tensor.size() > 0 &&
         std::ranges::all_of(tensor.reals(), [](double value) { return std::isnan(value); });
}

double error_at(const Tensor& found, const Tensor& wanted, int64_t position) {
  const double x = found.real(position);
  const double y = wanted.real(position);
  if (!is_float(found.dtype()))
    return found.integer(position) == wanted.integer(position) ? 0 : std::max(std::fabs(x - y), 1.0);
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  if (found.dtype() == DType::F32 && std::isinf(x) && x == static_cast<float>(y)) return 0;
  return std::isfinite(x - y) ? std::fabs(x - y) : HUGE_VAL;
}

Difference difference(const Tensor& found, const Tensor& wanted) {
  if (!are_comparable(found, wanted)) return {HUGE_VAL, -1};
  const Tensor a = found.dense();
  const Tensor b = wanted.dense();
  // With the cap, not even a majority of sentinels hides the elements among them.
  const double least_scale = std::min(typical_magnitude(b), 1.0);
  Difference worst{.exact = !is_float(a.dtype())};
  for (int64_t i = 0, size = a.size(); i < size; ++i) {
    const double error = error_at(a, b, i);
    if (error == 0) continue;
    const double relative = std::isinf(error) ? error : error / std::max(std::fabs(b.real(i)), least_scale);
    if (relative > worst.relative) worst = {relative, i, a.real(i), b.real(i), worst.exact};
  }
  return worst;
}

}  // namespace ingot
