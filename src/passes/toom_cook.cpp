#include "passes/toom_cook.h"

#include <cmath>

#include "ir/ops.h"

namespace ingot {
namespace {

// From the constant term up.
using Coefficients = std::vector<double>;

// The product of y - p^2 over the pairs, but for `skipped`.
Coefficients vanishing_at(const std::vector<double>& pairs, double skipped = 0) {
  Coefficients result{1};
  for (const double p : pairs) {
    if (p == skipped) continue;
    result.insert(result.begin(), 0);
    for (size_t i = 0; i + 1 < result.size(); ++i) result[i] -= p * p * result[i + 1];
  }
  return result;
}

Value plus_multiple(Value sum, Value x, double factor) {
  const Value term = factor == 1 ? x : x * factor;
  return sum ? sum + term : term;
}

// The sum of coefficients[i] * data[first + 2 i]. It starts from the leading one, which is 1.
Value on_every_other(const Coefficients& coefficients, const Values& data, size_t first) {
  Value sum;
  for (size_t i = coefficients.size(); i-- > 0;)
    sum = plus_multiple(sum, data[first + 2 * i], coefficients[i]);
  return sum;
}

double squared_length(const Coefficients& coefficients) {
  double sum = 0;
  for (const double c : coefficients) sum += c * c;
  return sum;
}

}  // namespace

// Points near each other's reciprocals keep the errors least, and with few bits they keep the factors exact.
ToomCook::ToomCook(int taps)
    : pairs_(taps == 3   ? std::vector{1.0}
             : taps == 5 ? std::vector{0.625, 1.5}
                         : std::vector{1.0, 0.5, 2.0}),
      taps_(taps) {}

double ToomCook::point(int number) const {
  return number == 0 ? 0 : pairs_[(number - 1) / 2] * (number % 2 ? 1 : -1);
}

Values ToomCook::transform_data(const Values& data) const {
  Values values{on_every_other(vanishing_at(pairs_), data, 0)};
  for (const double p : pairs_) {
    const Value odd = on_every_other(vanishing_at(pairs_, p), data, 1);
    const Value even = on_every_other(vanishing_at(pairs_, p), data, 2);
    values.push_back(plus_multiple(even, odd, p));
    values.push_back(plus_multiple(even, odd, -p));
  }
  values.push_back(on_every_other(vanishing_at(pairs_), data, 1));
  return values;
}

double ToomCook::filter_factor(int number, int tap) const {
  if (number == points() - 1) return tap == taps_ - 1 ? 1 : 0;
  double factor = std::pow(point(number), tap);
  for (int other = 0; other < points() - 1; ++other) {
    if (other != number) factor /= point(number) - point(other);
  }
  return factor;
}

Values ToomCook::interpolate(const Values& products) const {
  Values results(outputs());
  results.front() = products.front();
  results.back() = products.back();
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    const Value plus = products[2 * pair + 1];
    const Value minus = products[2 * pair + 2];
    for (int i = 0; i < outputs(); ++i)
      results[i] = plus_multiple(results[i], i % 2 ? plus - minus : plus + minus, std::pow(pairs_[pair], i));
  }
  return results;
}

double ToomCook::error_growth() const {
  double variance = 0;
  for (int number = 0; number < points(); ++number) {
    const bool at_end = number == 0 || number == points() - 1;
    const double p = at_end ? 0 : std::abs(point(number));
    double of_filter = 0;
    for (int tap = 0; tap < taps_; ++tap) of_filter += std::pow(filter_factor(number, tap), 2);
    double of_outputs = 0;
    for (int i = 0; i < outputs(); ++i) of_outputs += std::pow(p, 2 * i);
    variance += squared_length(vanishing_at(pairs_, p)) * (1 + p * p) * of_filter * of_outputs;
  }
  return std::sqrt(variance / outputs() / taps_);
}

}  // namespace ingot
