#pragma once

#include "mutators.h"

namespace ingot::fuzz {

// A SavedModel's three files as one input, with "\n--next file--\n" between them.
struct Bundle {
  std::string graph, index, data;

  explicit Bundle(std::string_view bytes);
  std::string bytes() const;
  // Changes an entry of the index or the data, and makes the checksums fit again.
  void change_checkpoint(Mutator& mutator);
};

}  // namespace ingot::fuzz
