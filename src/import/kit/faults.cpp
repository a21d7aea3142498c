#include "import/kit/faults.h"

#include <set>

#include "support/shell.h"

namespace ingot {
namespace {

std::string advice_on_text(const std::vector<Fault>& faults, const std::vector<int>& roots) {
  std::set<std::string> cuts;
  for (const int number : faults_behind(faults, roots, true)) {
    if (!faults[number].cut.empty()) cuts.insert("--feed " + quoted_for_shell(faults[number].cut));
  }
  return cuts.empty() ? "; use --feed to start at the numeric tensors made from it"
                      : fmt::format("; to start at the numbers made from it, give {}", fmt::join(cuts, " "));
}

}  // namespace

// Causes come before their effects, so one backward sweep finds them.
std::vector<int> faults_behind(const std::vector<Fault>& faults, const std::vector<int>& roots,
                               bool stops_at_cuts) {
  std::vector<bool> reached(faults.size());
  for (const int root : roots) reached[root] = true;
  std::vector<int> found;
  for (int i = static_cast<int>(faults.size()); i-- > 0;) {
    if (!reached[i]) continue;
    found.push_back(i);
    if (stops_at_cuts && !faults[i].cut.empty()) continue;
    for (const int cause : faults[i].causes) reached[cause] = true;
  }
  return {found.rbegin(), found.rend()};
}

std::vector<Obstacle> obstacles_behind(const std::vector<Fault>& faults, const std::vector<int>& roots) {
  const std::string advice = advice_on_text(faults, roots);
  std::vector<Obstacle> obstacles;
  std::set<std::string> listed;
  for (const int number : faults_behind(faults, roots)) {
    const Fault& fault = faults[number];
    if (!fault.obstacle || !listed.insert(fault.obstacle->text()).second) continue;
    obstacles.push_back(*fault.obstacle);
    if (fault.from_text && fault.causes.empty()) obstacles.back().message += advice;
  }
  return obstacles;
}

}  // namespace ingot
