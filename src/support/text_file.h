#pragma once

#include <filesystem>

namespace ingot {

constexpr size_t kHeadBytes = 4096;

// The first bytes of a file: enough to tell what it is.
std::string file_head(const std::filesystem::path& path, size_t bytes = kHeadBytes);
bool looks_like_text(std::string_view head);

// The contents of a small file that people type, with \n for line ends if they are all \r.
std::string typed_text(const std::filesystem::path& path);

}  // namespace ingot
