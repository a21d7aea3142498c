#pragma once

#include <filesystem>

// Files that are intact, but not what Ingot reads. Each Error says what the file is, and the way forward.
namespace ingot {

// Throws for what a clone or a download leaves in a file's place: a Git LFS pointer, a web page, or nothing.
void refuse_stand_in(const std::filesystem::path& path);

// Throws for those too, and for the files of other frameworks, for data and for archives.
void refuse_foreign_model(const std::filesystem::path& path);

// The path as a literal for Python within a shell's double quotes, or 'FILE' if it cannot be one.
std::string quoted_for_python(const std::filesystem::path& path);

}  // namespace ingot
