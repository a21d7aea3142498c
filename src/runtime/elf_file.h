#pragma once

#include "support/file.h"

namespace ingot::runtime {

bool is_elf(const File& file);

// The name that starts the symbols of the model in a shared library. Throws an Error if the file is not a
// whole library with one model, for this machine.
std::string model_name_in(const File& library);

// The `text` column of `size`: the bytes that are loaded and never written.
uint64_t text_bytes_in(const File& object);

}  // namespace ingot::runtime
