#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/encoding.h"

namespace ingot {

// The model's read-only data. Each layout of a tensor is stored once, for all routines and CPU levels.
// Tensors are only referred to until they are written.
class Weights {
 public:
  // A view [.., 4] of bytes as a tensor [..] of int32, the same one each time.
  const Tensor& as_words(const Tensor& bytes);

  // What `find` gives for the view, the same each time. `outer_rank` is as below, or absent for no panels.
  const Encoding* encoded(const Tensor& view, std::optional<int> outer_rank,
                          const std::function<std::optional<Encoding>()>& find);

  // Stores a view in row-major order and returns its byte offset.
  int64_t add(const Tensor& view) { return add_panels(view, 0, 0); }
  // Stores a view [outer.., inner.., n] as [outer.., ceil(n / width), inner.., width], padded with zeros.
  int64_t add_panels(const Tensor& view, int outer_rank, int64_t width);
  // The elements from one such panel to the next.
  static int64_t panel_pitch(const Tensor& view, int outer_rank, int64_t width);
  // Whether padding the view's last axis to a multiple of `width` keeps the object small.
  bool affords_padding(const Tensor& view, int outer_rank, int64_t width) const;
  // Records that a kernel's vectors step through the tensor by `stride`.
  void note_vector_stride(const Tensor& tensor, int64_t stride) {
    vector_strides_.emplace(tensor.origin(), stride);
  }
  // Whether others have been recorded for it, but not this one.
  bool would_duplicate(const Tensor& tensor, int64_t stride) const;

  int64_t bytes() const { return bytes_; }
  int64_t largest_tensor_bytes() const;
  // Where each tensor of at least that size starts and ends.
  std::map<int64_t, int64_t> tensors_of_at_least(int64_t bytes) const;
  // The memory must hold bytes() zeros.
  void write(std::byte* memory) const;
  // The same bytes from first to last, with little of them in memory at a time.
  using Sink = std::function<void(std::string_view)>;
  void write_in_pieces(const Sink& sink) const;

 private:
  struct Key {
    int64_t rows;  // Before the panels.
    int64_t width;
    Tensor elements;  // In their order.

    bool operator==(const Key& other) const {
      return rows == other.rows && width == other.width && elements.is_identical(other.elements);
    }
  };
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.elements.hash(); }
  };
  static Key layout_key(const Tensor& view, int outer_rank, int64_t width);

  struct Entry {
    Tensor view;
    int outer_rank;
    int64_t width;
    int64_t offset;

    int64_t pitch() const { return width == 0 ? 0 : panel_pitch(view, outer_rank, width); }
    void write_in_pieces(const Sink& sink) const;
  };

  ByTensor<Tensor> words_;
  std::unordered_map<Key, std::optional<Encoding>, KeyHash> encodings_;
  std::unordered_map<Key, Entry, KeyHash> entries_;
  std::multimap<Tensor::Origin, int64_t> vector_strides_;
  int64_t bytes_ = 0;
  int64_t padding_ = 0;
};

}  // namespace ingot
