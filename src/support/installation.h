#pragma once

#include <filesystem>

namespace ingot {

// The folder that holds this program's bin/ and lib/: an installation's prefix, the Python package or the
// build folder.
std::filesystem::path installation_folder();

}  // namespace ingot
