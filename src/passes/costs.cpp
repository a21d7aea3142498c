#include "passes/costs.h"

namespace ingot {

double typical_size(const Shape& shape) {
  static constexpr int64_t kTypicalAxis = 16;
  const auto guess = [](const Atom& atom) -> std::optional<Dim> {
    return std::clamp(kTypicalAxis, atom.least, atom.most);
  };
  double size = 1;
  for (const Dim& extent : shape) size *= static_cast<double>(extent.substitute(guess).value());
  return size;
}

}  // namespace ingot
