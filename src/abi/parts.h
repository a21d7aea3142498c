#pragma once

#include <cstddef>
#include <cstdint>

// How threads share a batch. It is C, because each net.h has the same text with its model's name for `ingot`.
namespace ingot::abi {

#include "abi/parts.inc"
#undef INGOT_CAST

}  // namespace ingot::abi
