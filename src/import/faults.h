#pragma once

#include "import/import.h"

namespace ingot {

// The faults that lead to the roots, in the order in which they were met. Causes come before their effects,
// so one backward sweep finds them. It looks behind only those that it `follows`.
template <class Fault, class Predicate>
std::vector<const Fault*> faults_behind(const std::vector<Fault>& faults, const std::vector<int>& roots,
                                        Predicate follows) {
  std::vector<bool> reached(faults.size());
  for (const int root : roots) reached[root] = true;
  std::vector<const Fault*> found;
  for (size_t i = faults.size(); i-- > 0;) {
    if (!reached[i]) continue;
    found.push_back(&faults[i]);
    if (!follows(faults[i])) continue;
    for (const int cause : faults[i].causes) reached[cause] = true;
  }
  return {found.rbegin(), found.rend()};
}

// Every failure that an import has met, with what caused it. Only those that reach an output are obstacles.
class FaultLog {
 public:
  // Returns the new fault's number. The causes are earlier ones.
  int add(std::optional<Obstacle> obstacle, std::vector<int> causes);
  // In the order in which they were met, without repeats.
  std::vector<Obstacle> behind(const std::vector<int>& roots) const;

 private:
  struct Fault {
    std::optional<Obstacle> obstacle;
    std::vector<int> causes;
  };
  std::vector<Fault> faults_;
};

}  // namespace ingot
