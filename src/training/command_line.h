#pragma once

#include "support/process.h"

namespace ingot::training {

// Splits at spaces, but for quotes and backslashes. Nothing is expanded.
Words words_of(std::string_view command);

// The arguments of `clang -cc1`, less those that name files of the build they came from.
Words without_build_files(const Words& arguments);

}  // namespace ingot::training
