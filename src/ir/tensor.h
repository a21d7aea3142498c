#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "ir/dim.h"
#include "ir/dtype.h"

namespace ingot {

class DeferredElements;

// An array with a known shape. Copies and strided views share their storage.
//
// A deferred tensor has a way to make its elements in place of them, such as a file or an op on other
// tensors. That is how weights reach the object without ever being in memory all at once.
class Tensor {
 public:
  // Writes `count` elements in row-major order, from the position `first` on. They must be the same each
  // time.
  using Maker = std::function<void(int64_t first, int64_t count, std::byte* to)>;
  // Stands for the address of the first element.
  using Origin = std::pair<const void*, int64_t>;
  static constexpr int64_t kSmallestDeferred = 4096;  // In bytes.

  Tensor() : Tensor(DType::F32, {0}) {}
  // Dense and filled with zeros.
  Tensor(DType dtype, Extents shape);

  static Tensor from_reals(DType dtype, Extents shape, const std::vector<double>& values);
  static Tensor from_integers(DType dtype, Extents shape, const std::vector<int64_t>& values);
  static Tensor from_bytes(DType dtype, Extents shape, std::string_view bytes);
  // Throws the Error of from_bytes.
  static void require_filled(DType dtype, const Extents& shape, int64_t bytes);
  // `sources` are the tensors that `make` reads. If it is small, or too far from its data, it is made at
  // once.
  static Tensor deferred(DType dtype, Extents shape, Maker make, const std::vector<Tensor>& sources = {});
  // Deferred, and perhaps larger than memory. So nothing should study or copy its elements.
  static Tensor outsized(DType dtype, Extents shape, Maker make);
  // It and its clones have their own copy of the characters.
  static Tensor from_strings(const Extents& shape, const std::vector<std::string_view>& strings);

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  const Extents& strides() const { return strides_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return product(shape_); }
  int64_t bytes() const { return size() * size_of(dtype_); }

  // The first element. From then on, a deferred tensor has all of its storage in memory.
  const std::byte* data() const { return deferred_ ? deferred_data() : stored_at(0); }
  std::byte* data() { return deferred_ ? deferred_data() : stored_at(0); }
  Origin origin() const;

  // Element access by offset from the first element, which for a dense tensor is the row-major position.
  // As a number, a string is a hash of its characters.
  double real(int64_t offset) const;
  int64_t integer(int64_t offset) const;
  std::string_view string(int64_t offset) const;
  void set_real(int64_t offset, double value);
  void set_integer(int64_t offset, int64_t value);
  void set_element(int64_t offset, const Tensor& source, int64_t source_offset) {
    const int size = size_of(dtype_);
    std::byte* to = data() + offset * size;
    std::memcpy(to, source.element_at(source_offset), size);
  }
  // The elements at `count` offsets that lie `step` apart.
  void copy_run(int64_t offset, int64_t step, int64_t count, std::byte* to) const;
  // A stretch of the elements in row-major order.
  void copy_elements(int64_t first, int64_t count, std::byte* to) const;
  // Likewise, as a dense vector that is not deferred.
  Tensor elements(int64_t first, int64_t count) const;

  std::vector<double> reals() const;
  // At most `count` of them, from the row-major position `first` on.
  std::vector<double> reals(int64_t first, int64_t count) const;
  std::vector<int64_t> integers() const;
  std::vector<std::string_view> strings() const;

  bool is_deferred() const { return deferred_ != nullptr; }
  bool is_outsized() const { return is_outsized_; }
  bool is_dense() const;
  // This tensor if it is dense, or else a dense copy.
  Tensor dense() const;
  // Likewise, but the copy is deferred, so this tensor must not change.
  Tensor deferred_dense() const;
  // With the same strides, and not deferred: a copy if this tensor is.
  Tensor loaded() const;
  Tensor clone() const;
  Tensor reshaped(Extents shape) const;
  Tensor view(Extents shape, Extents strides, int64_t offset) const;
  // The same bytes as another type of the same size.
  Tensor reinterpreted(DType dtype) const;
  // Converts by the rules of ScalarOp::Cast.
  Tensor cast(DType dtype) const;
  // Overwrites the elements of this tensor, which may be a view.
  void assign(const Tensor& source);

  // Whether they are known to be equal: small ones by content, large ones by storage.
  bool is_identical(const Tensor& other) const;
  size_t hash() const;
  std::string text() const;

 private:
  std::byte* stored_at(int64_t offset) const { return storage_.get() + (offset_ + offset) * size_of(dtype_); }
  std::byte* deferred_data() const;
  const std::byte* deferred_at(int64_t offset) const;
  const std::byte* element_at(int64_t offset) const {
    return deferred_ ? deferred_at(offset) : stored_at(offset);
  }

  template <class T>
  T load(int64_t offset) const {
    T value;
    std::memcpy(&value, element_at(offset), sizeof(T));
    return value;
  }
  template <class T>
  void store(int64_t offset, T value) {
    std::memcpy(data() + offset * static_cast<int64_t>(sizeof(T)), &value, sizeof(T));
  }

  DType dtype_;
  Extents shape_;
  Extents strides_;
  int64_t offset_ = 0;
  bool is_outsized_ = false;
  // It has one of these.
  std::shared_ptr<std::byte[]> storage_;
  std::shared_ptr<DeferredElements> deferred_;
};

Extents dense_strides(const Extents& shape);

// Calls visit(offsets) for each position of `shape` in row-major order, with one offset per list of strides.
template <size_t N, class Visit>
void walk(const Extents& shape, const std::array<Extents, N>& strides, Visit visit) {
  Extents position(shape.size());
  std::array<int64_t, N> offsets{};
  for (int64_t left = product(shape); left > 0; --left) {
    visit(std::as_const(offsets));
    for (size_t axis = shape.size(); axis-- > 0;) {
      const bool carry = ++position[axis] == shape[axis];
      for (size_t i = 0; i < N; ++i) offsets[i] += strides[i][axis] * (carry ? 1 - shape[axis] : 1);
      if (!carry) break;
      position[axis] = 0;
    }
  }
}

// A map whose keys are told apart by Tensor::is_identical.
struct TensorIdentity {
  size_t operator()(const Tensor& tensor) const { return tensor.hash(); }
  bool operator()(const Tensor& a, const Tensor& b) const { return a.is_identical(b); }
};
template <class T>
using ByTensor = std::unordered_map<Tensor, T, TensorIdentity, TensorIdentity>;

}  // namespace ingot
