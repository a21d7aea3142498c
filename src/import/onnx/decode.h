#pragma once

#include <filesystem>
#include <set>
#include <unordered_map>

#include "import/import.h"
#include "import/stored_tensors.h"

namespace ingot::onnx {

namespace proto {
class Tensor;
class ValueInfo;
}  // namespace proto

// For a number of TensorProto.DataType. Throws an Error if Ingot has no such type.
DType dtype_numbered(int64_t code);

bool has_four_bits(const proto::Tensor& stored);

TensorDeclaration declaration_of(const proto::ValueInfo& info);

// Decodes a model's tensors, each once.
class TensorReader {
 public:
  // External data is looked for beside the file `model`.
  TensorReader(std::filesystem::path model, std::shared_ptr<const ModelFile> file)
      : model_(std::move(model)), file_(std::move(file)) {}

  // With `widens`, a tensor that has_four_bits gives bytes. Otherwise it is refused.
  const Tensor& read(const proto::Tensor& stored, bool widens = false);
  const std::set<std::filesystem::path>& external_files() const { return external_files_; }

 private:
  Tensor read_external(const proto::Tensor& stored, DType dtype, const Extents& shape);

  std::filesystem::path model_;
  std::shared_ptr<const ModelFile> file_;
  std::set<std::filesystem::path> external_files_;
  StoredTensors stored_;
  std::unordered_map<const proto::Tensor*, Tensor> decoded_;
};

}  // namespace ingot::onnx
