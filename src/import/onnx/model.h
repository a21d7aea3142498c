#pragma once

#include "import/import.h"

namespace ingot::onnx {

// Whether the file's name or its first bytes say that it is an ONNX model.
bool is_model(const std::filesystem::path& file);
std::unique_ptr<Model> open(const std::filesystem::path& file);

// Sorted.
std::vector<std::string> op_names();

}  // namespace ingot::onnx
