#pragma once

#include <cstddef>
#include <functional>

namespace ingot {

template <class... Parts>
size_t hash_together(const Parts&... parts) {
  size_t hash = 0;
  ((hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + std::hash<Parts>()(parts)), ...);
  return hash;
}

}  // namespace ingot
