#include "import/faults.h"

#include <set>

namespace ingot {

int FaultLog::add(std::optional<Obstacle> obstacle, std::vector<int> causes) {
  faults_.push_back({std::move(obstacle), std::move(causes)});
  return static_cast<int>(faults_.size()) - 1;
}

std::vector<Obstacle> FaultLog::behind(const std::vector<int>& roots) const {
  std::vector<bool> reached(faults_.size());
  for (const int root : roots) reached[root] = true;
  for (size_t i = faults_.size(); i-- > 0;) {
    if (!reached[i]) continue;
    for (const int cause : faults_[i].causes) reached[cause] = true;
  }
  std::vector<Obstacle> obstacles;
  std::set<std::string> texts;
  for (size_t i = 0; i < faults_.size(); ++i) {
    const std::optional<Obstacle>& obstacle = faults_[i].obstacle;
    if (reached[i] && obstacle && texts.insert(obstacle->text()).second) obstacles.push_back(*obstacle);
  }
  return obstacles;
}

}  // namespace ingot
