#pragma once

#include <filesystem>
#include <set>
#include <unordered_map>

#include "import/import.h"

namespace ingot::onnx {

namespace proto {
class Tensor;
class ValueInfo;
}  // namespace proto

// For a number of TensorProto.DataType. Throws an Error if Ingot has no such type.
DType dtype_numbered(int64_t code);

TensorDeclaration declaration_of(const proto::ValueInfo& info);

// Decodes a model's tensors, each once.
class TensorReader {
 public:
  // External data must lie inside `folder`.
  explicit TensorReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const Tensor& read(const proto::Tensor& stored);
  const std::set<std::filesystem::path>& external_files() const { return external_files_; }

 private:
  Tensor read_external(const proto::Tensor& stored, DType dtype, const Extents& shape);

  std::filesystem::path folder_;
  std::set<std::filesystem::path> external_files_;
  std::unordered_map<const proto::Tensor*, Tensor> decoded_;
};

}  // namespace ingot::onnx
