#include "passes/costs.h"

namespace ingot {

double typical_size(const Shape& shape) {
  double size = 1;
  for (const Dim& extent : shape) size *= static_cast<double>(estimate(extent));
  return size;
}

}  // namespace ingot
