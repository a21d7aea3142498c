#pragma once

#include "import/import.h"

namespace ingot::tflite {

// By the file's mark or, so that damage is reported in TFLite's terms, by its extension.
bool is_model(const std::filesystem::path& path);
std::unique_ptr<Model> open(const std::filesystem::path& path);

// Sorted.
std::vector<std::string> op_names();

}  // namespace ingot::tflite
