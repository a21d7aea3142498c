#pragma once

#include <filesystem>

namespace ingot {

// Links in this process, so no system linker is needed. The library depends on no other.
void link_shared_library(const std::filesystem::path& object, const std::filesystem::path& library);

}  // namespace ingot
