#pragma once

#include "import/model_file.h"

namespace google::protobuf {
class Message;
}

// The elements of a large tensor stay in a binary protobuf file. In the message, a field `left_in_file` takes
// their place: the number of their own field, and its offset and size.
namespace ingot {

// Like Message::ParseFromString, for the file from `start` on.
bool parse_without_bulk(const ModelFile& file, int64_t start, google::protobuf::Message& message);

class BulkField {
 public:
  // None unless the tensor's field with this number was left in the file.
  template <class TensorMessage>
  static std::optional<BulkField> of(const ModelFile& file, const TensorMessage& tensor, int number) {
    const auto& left = tensor.left_in_file();
    if (left.size() != 3 || left[0] != number) return std::nullopt;
    return BulkField(file, left[1], left[2]);
  }

  // Like Tensor::from_bytes.
  Tensor as_bytes(DType dtype, const Extents& shape) const;
  // For a packed list, as a vector. Floats are as wide in the file as in the tensor, and integers are
  // varints.
  Tensor as_list(DType dtype) const;

 private:
  BulkField(const ModelFile& file, int64_t offset, int64_t bytes);

  const ModelFile& file_;
  int64_t offset_, bytes_;
};

// A tensor's repeated field `list`, which has this number, as a vector of `dtype`.
template <class TensorMessage, class List>
Tensor listed_elements(const ModelFile& file, const TensorMessage& tensor, const List& list, int number,
                       DType dtype) {
  if (const auto bulk = BulkField::of(file, tensor, number)) return bulk->as_list(dtype);
  Tensor elements(dtype, {list.size()});
  for (int i = 0; i < list.size(); ++i) {
    if constexpr (std::is_floating_point_v<typename List::value_type>) {
      elements.set_real(i, list[i]);
    } else {
      elements.set_integer(i, static_cast<int64_t>(list[i]));
    }
  }
  return elements;
}

}  // namespace ingot
