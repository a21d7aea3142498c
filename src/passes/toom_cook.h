#pragma once

#include "ir/graph.h"

namespace ingot {

// Winograd's minimal filtering along one axis. With n = outputs + taps - 1, it gets `outputs` neighbouring
// results of a filter from n products: data and filter are evaluated at n points, multiplied there, and
// interpolated. The points are 0, pairs +p and -p, which share most of their arithmetic, and infinity.
class ToomCook {
 public:
  // n is 4, 6 or 8.
  ToomCook(int points, int taps);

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
