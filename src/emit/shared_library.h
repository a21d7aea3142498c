#pragma once

#include <filesystem>

namespace ingot {

// Links in this process, so no system linker is needed. The library depends on no other. The object is
// changed for the time of the link.
void link_shared_library(const std::filesystem::path& object, const std::filesystem::path& library);

// Whether the file is a library that exports a model of this name and nothing else, but not the one with this
// fingerprint.
bool holds_another_model(const std::filesystem::path& library, const std::string& name,
                         const std::string& fingerprint);

}  // namespace ingot
