#pragma once

#include "support/file.h"

namespace ingot::runtime {

bool is_elf(const File& file);

// The name that starts the symbols of the model in a shared library. Throws an Error if the file is not a
// whole library with one model, for this machine.
std::string model_name_in(const File& library);

}  // namespace ingot::runtime
