#include "training/budget.h"

#include <cmath>

namespace ingot::training {

Budget::Budget(const TrainingOptions& options) : compiles_(options.compiles) {
  constexpr double kDefaultMinutes = 30;
  if (options.minutes || !options.compiles) seconds_ = 60 * options.minutes.value_or(kDefaultMinutes);
}

double Budget::seconds_spent() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

double Budget::share_spent(const Compiler& compiler) const {
  return std::max(seconds_ ? seconds_spent() / *seconds_ : 0,
                  compiles_ ? static_cast<double>(compiler.compiles()) / *compiles_ : 0);
}

double Budget::builds_left(const Compiler& compiler, const Part& part, const Part& reserved,
                           double reserved_seconds) const {
  double builds = INFINITY;
  if (compiles_)
    builds = (*compiles_ - static_cast<double>(compiler.compiles() + reserved.size())) /
             static_cast<double>(part.size());
  if (!seconds_) return builds;
  const double seconds = *seconds_ - seconds_spent() - reserved_seconds -
                         (reserved.empty() ? 0 : compiler.seconds_for(reserved));
  return std::min(builds, seconds / compiler.seconds_for(part));
}

}  // namespace ingot::training
