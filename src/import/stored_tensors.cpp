#include "import/stored_tensors.h"

#include "support/error.h"

namespace ingot {

const ModelFile& StoredTensors::open(const std::filesystem::path& file) {
  std::shared_ptr<const ModelFile>& opened = files_[file];
  if (!opened) opened = ModelFile::open(file);
  return *opened;
}

Tensor StoredTensors::read(DType dtype, const Extents& shape, const std::filesystem::path& file,
                           int64_t offset) {
  constexpr int64_t kSmallestOutsized = 2 << 20;
  const int64_t bytes = product(shape) * size_of(dtype);
  bytes_ += bytes;
  require(bytes_ <= limits::kWeightBytes, "the model's weights are over the limit of 64 GiB");
  if (bytes > limits::kConstantBytes || (bytes_ > limits::kBytesInObject && bytes >= kSmallestOutsized))
    return Tensor::outsized(dtype, shape, open(file).maker_at(offset, dtype));
  return open(file).tensor_at(offset, dtype, shape);
}

}  // namespace ingot
