#pragma once

#include <cstdint>

#include "support/error.h"

namespace ingot {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows 64 bits");
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result), "a size overflows 64 bits");
  return result;
}

}  // namespace ingot
