#include "import/faults.h"

#include <set>

namespace ingot {

int FaultLog::add(std::optional<Obstacle> obstacle, std::vector<int> causes) {
  faults_.push_back({std::move(obstacle), std::move(causes)});
  return static_cast<int>(faults_.size()) - 1;
}

std::vector<Obstacle> FaultLog::behind(const std::vector<int>& roots) const {
  std::vector<Obstacle> obstacles;
  std::set<std::string> texts;
  for (const Fault* fault : faults_behind(faults_, roots, [](const Fault&) { return true; })) {
    if (fault->obstacle && texts.insert(fault->obstacle->text()).second)
      obstacles.push_back(*fault->obstacle);
  }
  return obstacles;
}

}  // namespace ingot
