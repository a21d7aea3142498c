// Classifies points on three spiral arms with a compiled model, and times it.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <vector>

#include "spirals.hpp"

int main() {
  constexpr int kArms = 3;
  constexpr std::int64_t kPoints = 64;
  std::vector<float> points;
  for (int i = 0; i < kPoints; ++i) {
    const double radius = 0.2 + 0.1 * (i % 8);
    const double angle = (i % kArms) * 2 * M_PI / kArms + 4 * radius;
    points.push_back(static_cast<float>(radius * std::cos(angle)));
    points.push_back(static_cast<float>(radius * std::sin(angle)));
  }

  spirals::Model model;
  std::vector<float> probabilities(kPoints * kArms);
  const auto run = [&](std::int64_t batch) {
    return model.run(batch, {points.data()}, {probabilities.data()}) == spirals::Status::Ok;
  };
  if (!run(kPoints)) return 1;

  for (std::size_t i = 0; i < 6; ++i) {
    const float* row = &probabilities[i * kArms];
    const float* best = std::max_element(row, row + kArms);
    std::printf("(%5.2f, %5.2f) is on arm %zu; predicted %td with probability %.3f\n", points[2 * i],
                points[2 * i + 1], i % kArms, best - row, *best);
  }

  for (const std::int64_t batch : {std::int64_t{1}, kPoints}) {
    constexpr int kCalls = 20000;
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) run(batch);
    const std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - start;
    std::printf("batch %2d: %.3f us a call\n", static_cast<int>(batch), spent.count() / kCalls);
  }
}
