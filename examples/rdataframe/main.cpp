// The spirals model in ROOT's RDataFrame, on all cores. Each event has some points, whose column holds all
// their x and then all their y, and the model reads that where it lies.
#include <TROOT.h>

#include <ROOT/RDataFrame.hxx>
#include <ROOT/RVec.hxx>
#include <cmath>
#include <cstdio>
#include <stdexcept>

#include "spirals.hpp"

namespace {

using ROOT::RVecF;
constexpr std::int64_t kCoordinates = spirals::in::point::row_size;
constexpr std::int64_t kArms = spirals::out::probability::row_size;

// From 0 to 20 points, all on the arm `event % kArms`.
RVecF make_points(ULong64_t event) {
  const std::size_t count = event % 21;
  RVecF points(kCoordinates * count);
  for (std::size_t i = 0; i < count; ++i) {
    const double radius = 0.2 + 0.035 * static_cast<double>(i);
    const double angle = static_cast<double>(event % kArms) * 2 * M_PI / kArms + 4 * radius;
    points[i] = static_cast<float>(radius * std::cos(angle));
    points[count + i] = static_cast<float>(radius * std::sin(angle));
  }
  return points;
}

}  // namespace

int main() {
  ROOT::EnableImplicitMT();
  const spirals::Model model;  // Since it is const, all threads may share it.

  const auto classify = [&model](const RVecF& points) {
    const std::int64_t count = static_cast<std::int64_t>(points.size()) / kCoordinates;
    RVecF probabilities(kArms * count);
    const spirals::Status status =
        model.run(spirals::dim::batch(count), spirals::in::point(points).strided(1, count),
                  spirals::out::probability(probabilities).strided(1, count));
    if (status != spirals::Status::Ok) throw std::runtime_error(to_string(status));
    return probabilities;
  };
  const auto count_right = [](ULong64_t event, const RVecF& probabilities) {
    const std::size_t count = probabilities.size() / kArms;
    int right = 0;
    for (std::size_t i = 0; i < count; ++i) right += probabilities[event % kArms * count + i] > 0.5F;
    return right;
  };

  auto events = ROOT::RDataFrame(21'000)
                    .Define("points", make_points, {"rdfentry_"})
                    .Define("probabilities", classify, {"points"})
                    .Define("right", count_right, {"rdfentry_", "probabilities"});
  std::printf("%d of 210000 points are on their arm, by %u threads\n", *events.Sum<int>("right"),
              events.GetNSlots());
}
