#pragma once

#include "import/tflite/file.h"
#include "ops/windows.h"

namespace ingot::tflite {

// The window on an axis of the given size.
inline Window placed(const Window& window, const Dim& size, schema::Padding padding) {
  if (padding == schema::Padding::SAME) return window.same(size);
  require(padding == schema::Padding::VALID, "the padding {} is unknown", static_cast<int>(padding));
  return window.valid(size);
}

}  // namespace ingot::tflite
