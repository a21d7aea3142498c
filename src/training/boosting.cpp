#include "training/boosting.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace ingot::training {
namespace {

constexpr size_t kFeatureCount = mlgo::kFeatures.size();
constexpr double kUnitsPerLogit = 1024;
constexpr size_t kMostBins = 256;

double sigmoid(double score) { return 1 / (1 + std::exp(-score / kUnitsPerLogit)); }

Forest::Node leaf(size_t index, double logit) {
  return {0, INT32_MAX, static_cast<int32_t>(index),
          static_cast<int32_t>(std::lround(logit * kUnitsPerLogit))};
}

// The slope and curvature of the weighted logistic loss.
struct Slope {
  double first = 0, second = 0;

  void add(const Slope& other) { first += other.first, second += other.second; }
};

class Booster {
 public:
  Booster(const Examples& examples, const FitOptions& options) : options_(options) {
    for (const auto& [features, worth] : examples) {
      if (worth != 0) rows_.push_back({&features, worth, forest_.score(features)});
    }
    for (size_t feature = 0; feature < kFeatureCount; ++feature) make_bins(feature);
  }

  Forest run() {
    for (int tree = 0; tree < options_.trees && add_tree(); ++tree) continue;
    return forest_;
  }

 private:
  struct Row {
    const Features* features;
    double worth;
    int32_t score;
    Slope slope;
    std::array<uint8_t, kFeatureCount> bins;
  };
  struct Split {
    double gain = 1e-6;
    int feature = -1, bin = 0;  // The last bin on the left.
  };

  void make_bins(size_t feature) {
    std::vector<int32_t> values;
    for (const Row& row : rows_) values.push_back((*row.features)[feature]);
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    // Small values matter most, so they keep a bin each.
    std::vector<int32_t>& tops = tops_[feature];
    const size_t bins = std::min(values.size(), kMostBins);
    const size_t single = bins * 3 / 4;
    for (size_t bin = 1; bin <= bins; ++bin)
      tops.push_back(
          values[(bin <= single ? bin
                                : single + (values.size() - single) * (bin - single) / (bins - single)) -
                 1]);
    for (Row& row : rows_)
      row.bins[feature] = std::ranges::lower_bound(tops, (*row.features)[feature]) - tops.begin();
  }

  bool add_tree() {
    constexpr double kSafeScore = 1 * kUnitsPerLogit;
    constexpr double kNegligibleSlope = 1e-3;
    std::vector<Row*> active;
    bool is_done = true;
    for (Row& row : rows_) {
      const double chance = sigmoid(row.score);
      row.slope = {std::abs(row.worth) * ((row.worth > 0) - chance),
                   std::abs(row.worth) * chance * (1 - chance)};
      if (std::abs(row.slope.first) > kNegligibleSlope) active.push_back(&row);
      is_done &= (row.worth > 0 ? row.score : -row.score) >= kSafeScore;
    }
    if (is_done) return false;
    const auto root = static_cast<int32_t>(forest_.nodes.size());
    forest_.roots.push_back(root);
    forest_.nodes.emplace_back();
    grow(root, active, options_.depth);
    for (Row& row : rows_) row.score += forest_.value_of(root, *row.features);
    return true;
  }

  void grow(size_t node, std::span<Row*> rows, int depth) {
    constexpr double kLongestStep = 4;
    Slope sum;
    for (const Row* row : rows) sum.add(row->slope);
    const Split split = depth > 0 && rows.size() > 1 ? best_split(rows, sum) : Split{};
    if (split.feature < 0) {
      const double step =
          std::clamp(sum.first / (sum.second + options_.damping), -kLongestStep, kLongestStep);
      forest_.nodes[node] = leaf(node, options_.rate * step);
      return;
    }
    const auto right =
        std::ranges::partition(rows, [&](const Row* row) { return row->bins[split.feature] <= split.bin; });
    const size_t child = forest_.nodes.size();
    forest_.nodes.resize(child + 2);
    forest_.nodes[node] = {split.feature, tops_[split.feature][split.bin], static_cast<int32_t>(child), 0};
    grow(child, {rows.begin(), right.begin()}, depth - 1);
    grow(child + 1, right, depth - 1);
  }

  Split best_split(std::span<Row*> rows, const Slope& sum) {
    for (size_t feature = 0; feature < kFeatureCount; ++feature)
      histograms_[feature].assign(tops_[feature].size(), {});
    for (const Row* row : rows) {
      for (size_t feature = 0; feature < kFeatureCount; ++feature)
        histograms_[feature][row->bins[feature]].add(row->slope);
    }
    const auto merit = [&](double first, double second) {
      return first * first / (second + options_.damping);
    };
    const double unsplit = merit(sum.first, sum.second);
    Split best;
    for (size_t feature = 0; feature < kFeatureCount; ++feature) {
      Slope left;
      for (size_t bin = 0; bin + 1 < histograms_[feature].size(); ++bin) {
        if (histograms_[feature][bin].first == 0) continue;
        left.add(histograms_[feature][bin]);
        const double gain = merit(left.first, left.second) +
                            merit(sum.first - left.first, sum.second - left.second) - unsplit;
        if (gain > best.gain) best = {gain, static_cast<int>(feature), static_cast<int>(bin)};
      }
    }
    return best;
  }

  FitOptions options_;
  Forest forest_ = heuristic_rule();
  std::vector<Row> rows_;
  std::array<std::vector<int32_t>, kFeatureCount> tops_;  // The largest value of each bin.
  std::array<std::vector<Slope>, kFeatureCount> histograms_;
};

}  // namespace

Forest heuristic_rule() {
  constexpr int32_t kThresholdAtOz = 5;
  return {{{mlgo::kCostEstimate, kThresholdAtOz - 1, 1, 0}, leaf(1, 1.5), leaf(2, -1.5)}, {0}};
}

Forest fit(const Examples& examples, const FitOptions& options) { return Booster(examples, options).run(); }

double confidence(const Forest& forest, const Features& features) { return sigmoid(forest.score(features)); }

}  // namespace ingot::training
