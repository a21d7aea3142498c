// TensorFlow's names for the integer types. A program that also has TensorFlow's headers gets those.
#pragma GCC system_header

#if __has_include_next("tensorflow/core/platform/types.h")
#include_next "tensorflow/core/platform/types.h"
#elif !defined(INGOT_TENSORFLOW_TYPES_H)
#define INGOT_TENSORFLOW_TYPES_H

#include <cstdint>
#include <string>

namespace tensorflow {

using int8 = std::int8_t;
using int16 = std::int16_t;
using int32 = std::int32_t;
using int64 = std::int64_t;
using uint8 = std::uint8_t;
using uint16 = std::uint16_t;
using uint32 = std::uint32_t;
using uint64 = std::uint64_t;
using std::string;

}  // namespace tensorflow

#endif
