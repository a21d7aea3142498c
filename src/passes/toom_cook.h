#pragma once

#include "ir/graph.h"

namespace ingot {

// Winograd's minimal filtering along one axis. With n = taps + 1, it gets two neighbouring
// results of a filter from n products: data and filter are evaluated at n points, multiplied there, and
// interpolated. The points are 0, pairs +p and -p, which share most of their arithmetic, and infinity.
//
// The first input meets only the point 0, which only the first result uses, and the last only infinity, which
// only the second uses. So each result is made of its own window alone. With more than two that cannot be.
class ToomCook {
 public:
  static bool suits(int64_t taps) { return taps == 3 || taps == 5 || taps == 7; }
  explicit ToomCook(int taps);

  int points() const { return static_cast<int>(2 * pairs_.size() + 2); }
  int taps() const { return taps_; }
  int outputs() const { return points() - taps_ + 1; }

  // From n neighbouring inputs to the n values that meet the filter's.
  Values transform_data(const Values& data) const;
  // What one tap adds to the filter's value at one point.
  double filter_factor(int point, int tap) const;
  // From the n products to the outputs.
  Values interpolate(const Values& products) const;

  // How many times larger its rounding errors are than a direct sum's, for random data.
  double error_growth() const;

 private:
  double point(int number) const;

  std::vector<double> pairs_;
  int taps_;
};

}  // namespace ingot
