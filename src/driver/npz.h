#pragma once

#include <filesystem>
#include <map>

#include "ir/tensor.h"

namespace ingot {

using Arrays = std::map<std::string, Tensor>;

// As numpy.savez and numpy.savez_compressed write them.
Arrays read_npz(const std::filesystem::path& path);
// Leaves an earlier file untouched if it fails.
void write_npz(const std::filesystem::path& path, const Arrays& arrays);

// The contents of one .npy file.
Tensor parse_npy(std::string_view bytes);

}  // namespace ingot
