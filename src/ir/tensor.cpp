#include "ir/tensor.h"

#include <cmath>

#include "ir/allowance.h"
#include "ir/deferred_elements.h"
#include "procedures/procedure.h"
#include "support/error.h"
#include "support/hash.h"

namespace ingot {
namespace {

// What x86 does, and so TensorFlow: NaN and values out of range give the least 32- or 64-bit integer.
int64_t truncate_to(DType dtype, double value) {
  if (dtype == DType::Bool) return value != 0;
  if (dtype == DType::U64 && value >= 0x1p63) return truncate_to(DType::I64, value - 0x1p63) ^ INT64_MIN;
  const DType via = size_of(dtype) == 8 || dtype == DType::U32 ? DType::I64 : DType::I32;
  const bool fits = std::fabs(value) < std::ldexp(1.0, bits_of(via) - 1);
  return wrap_to(dtype, fits ? static_cast<int64_t>(value) : min_integer(via));
}

constexpr int64_t kComparedByContent = 1024;

std::string_view contents_of(const Tensor& dense) {
  return {reinterpret_cast<const char*>(dense.data()), static_cast<size_t>(dense.bytes())};
}

void charge_for(DType dtype, const Extents& shape) {
  require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }) &&
              product(shape) <= limits::kTensorElements,
          "a tensor cannot have the shape {}", shape_of(shape));
  Allowance::spend(product(shape), size_of(dtype));
}

template <class From, class To, class Convert>
bool convert_each(const Tensor& dense, Tensor& result, Convert convert) {
  const auto* from = reinterpret_cast<const From*>(dense.data());
  std::transform(from, from + dense.size(), reinterpret_cast<To*>(result.data()), convert);
  return true;
}

template <class From>
bool widen_integers(const Tensor& dense, Tensor& result) {
  if (result.dtype() == DType::I32)
    return convert_each<From, int32_t>(dense, result, [](From x) { return x; });
  return result.dtype() == DType::F32 &&
         convert_each<From, float>(dense, result, [](From x) { return static_cast<float>(x); });
}

// Weights are widened again whenever they are read, so those casts get bare loops.
bool widen_quickly(const Tensor& dense, Tensor& result) {
  switch (const DType from = dense.dtype()) {
    case DType::I8: return widen_integers<int8_t>(dense, result);
    case DType::U8: return widen_integers<uint8_t>(dense, result);
    case DType::I32: return widen_integers<int32_t>(dense, result);
    case DType::F32:
      return result.dtype() == DType::F64 &&
             convert_each<float, double>(dense, result, [](float x) { return x; });
    case DType::F16:
      return result.dtype() == DType::F32 &&
             convert_each<uint16_t, float>(dense, result, [=](uint16_t x) { return decode_half(from, x); });
    default: return false;
  }
}

}  // namespace

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = product(shape, axis + 1);
  return strides;
}

Tensor::Tensor(DType dtype, Extents shape)
    : dtype_(dtype), shape_(std::move(shape)), strides_(dense_strides(shape_)) {
  charge_for(dtype_, shape_);
  // Unlike new, calloc leaves large blocks untouched, and the bound of an output may be far above its size.
  storage_.reset(static_cast<std::byte*>(std::calloc(bytes() + 1, 1)), std::free);
  if (!storage_) throw std::bad_alloc();
}

Tensor Tensor::from_reals(DType dtype, Extents shape, const std::vector<double>& values) {
  Tensor tensor(dtype, std::move(shape));
  expect(tensor.size() == std::ssize(values), "values must fill the tensor");
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_real(i, values[i]);
  return tensor;
}

Tensor Tensor::from_integers(DType dtype, Extents shape, const std::vector<int64_t>& values) {
  Tensor tensor(dtype, std::move(shape));
  expect(tensor.size() == std::ssize(values), "values must fill the tensor");
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_integer(i, values[i]);
  return tensor;
}

void Tensor::require_filled(DType dtype, const Extents& shape, int64_t bytes) {
  require(Dim(product(shape)) * size_of(dtype) == bytes, "{} bytes do not make a {} tensor of shape {}",
          bytes, dtype, shape_of(shape));
}

Tensor Tensor::from_bytes(DType dtype, Extents shape, std::string_view bytes) {
  require_filled(dtype, shape, std::ssize(bytes));
  Tensor tensor(dtype, std::move(shape));
  bytes.copy(reinterpret_cast<char*>(tensor.data()), bytes.size());
  return tensor;
}

Tensor Tensor::deferred(DType dtype, Extents shape, Maker make, const std::vector<Tensor>& sources) {
  // Without a limit, a chain of ops that each read their operand twice would take exponential time.
  constexpr int kHighestCost = 24;
  charge_for(dtype, shape);
  int cost = 1;
  for (const Tensor& source : sources) cost += source.deferred_ ? source.deferred_->cost() : 0;
  const Extents strides = dense_strides(shape);
  Tensor tensor = Tensor(dtype, {0}).view(std::move(shape), strides, 0);
  tensor.deferred_ = std::make_shared<DeferredElements>(tensor.size(), size_of(dtype), cost, std::move(make));
  return tensor.bytes() < kSmallestDeferred || cost > kHighestCost ? tensor.loaded() : tensor;
}

Tensor Tensor::outsized(DType dtype, Extents shape, Maker make) {
  const Allowance::Exemption never_in_memory;
  Tensor tensor = deferred(dtype, std::move(shape), std::move(make));
  tensor.is_outsized_ = true;
  return tensor;
}

std::byte* Tensor::deferred_data() const { return deferred_->whole() + offset_ * size_of(dtype_); }

const std::byte* Tensor::deferred_at(int64_t offset) const { return deferred_->at(offset_ + offset); }

Tensor::Origin Tensor::origin() const {
  return {deferred_ ? static_cast<const void*>(deferred_.get()) : storage_.get(), offset_ * size_of(dtype_)};
}

void Tensor::copy_run(int64_t offset, int64_t step, int64_t count, std::byte* to) const {
  if (deferred_) return deferred_->read(offset_ + offset, step, count, to);
  copy_strided(stored_at(offset), step, count, size_of(dtype_), to);
}

void Tensor::copy_elements(int64_t first, int64_t count, std::byte* to) const {
  if (count == 0) return;
  // From the last to the first, and joined where one continues another, so that runs are long.
  struct Axis {
    int64_t extent, stride, position;
  };
  std::vector<Axis> axes;
  for (int axis = rank(); axis-- > 0;) {
    if (shape_[axis] == 1) continue;
    if (axes.empty() || axes.back().extent * axes.back().stride != strides_[axis])
      axes.push_back({1, strides_[axis], 0});
    axes.back().extent *= shape_[axis];
  }
  if (axes.empty()) axes.push_back({1, 1, 0});
  int64_t offset = 0;
  for (Axis& axis : axes) {
    axis.position = first % axis.extent;
    first /= axis.extent;
    offset += axis.position * axis.stride;
  }
  while (count > 0) {
    int64_t moved = std::min(count, axes[0].extent - axes[0].position);
    copy_run(offset, axes[0].stride, moved, to);
    to += moved * size_of(dtype_);
    count -= moved;
    for (Axis& axis : axes) {
      axis.position += moved;
      offset += moved * axis.stride;
      if (axis.position < axis.extent) break;
      offset -= std::exchange(axis.position, 0) * axis.stride;
      moved = 1;
    }
  }
}

Tensor Tensor::elements(int64_t first, int64_t count) const {
  const Allowance::Exemption passing;
  Tensor piece(dtype_, {count});
  copy_elements(first, count, piece.data());
  return piece;
}

Tensor Tensor::loaded() const {
  if (!deferred_) return *this;
  int64_t low = 0, high = 0;
  for (int axis = 0; axis < rank(); ++axis)
    (strides_[axis] < 0 ? low : high) += (shape_[axis] - 1) * strides_[axis];
  const int64_t span = size() == 0 ? 0 : high - low + 1;
  return view({span}, {1}, low).elements(0, span).view(shape_, strides_, -low);
}

Tensor Tensor::from_strings(const Extents& shape, const std::vector<std::string_view>& strings) {
  expect(product(shape) == std::ssize(strings), "values must fill the tensor");
  const int64_t start = std::ssize(strings) * size_of(DType::String);
  int64_t bytes = start;
  for (const std::string_view text : strings) bytes += std::ssize(text);
  Tensor tensor = Tensor(DType::U8, {bytes}).view(shape, dense_strides(shape), 0);
  tensor.dtype_ = DType::String;
  char* next = reinterpret_cast<char*>(tensor.data()) + start;
  for (int64_t i = 0; const std::string_view text : strings) {
    tensor.store(i++, procedures::Text{next, text.size()});
    next += text.copy(next, text.size());
  }
  return tensor;
}

std::string_view Tensor::string(int64_t offset) const {
  const auto text = load<procedures::Text>(offset);
  return {text.data, text.size};
}

std::vector<std::string_view> Tensor::strings() const {
  std::vector<std::string_view> values;
  walk<1>(shape_, {strides_}, [&](const auto& at) { values.push_back(string(at[0])); });
  return values;
}

double Tensor::real(int64_t offset) const {
  switch (dtype_) {
    case DType::F32: return load<float>(offset);
    case DType::F64: return load<double>(offset);
    case DType::F16:
    case DType::BF16: return decode_half(dtype_, load<uint16_t>(offset));
    case DType::U64: return static_cast<double>(load<uint64_t>(offset));
    default: return static_cast<double>(integer(offset));
  }
}

int64_t Tensor::integer(int64_t offset) const {
  if (is_float(dtype_)) return truncate_to(DType::I64, real(offset));
  if (dtype_ == DType::String) return static_cast<int64_t>(std::hash<std::string_view>()(string(offset)));
  switch (size_of(dtype_)) {
    case 1: return wrap_to(dtype_, load<uint8_t>(offset));
    case 2: return wrap_to(dtype_, load<uint16_t>(offset));
    case 4: return wrap_to(dtype_, load<uint32_t>(offset));
    default: return load<int64_t>(offset);
  }
}

void Tensor::set_real(int64_t offset, double value) {
  switch (dtype_) {
    case DType::F32: return store(offset, static_cast<float>(value));
    case DType::F64: return store(offset, value);
    case DType::F16:
    case DType::BF16: return store(offset, encode_half(dtype_, static_cast<float>(value)));
    default: return set_integer(offset, truncate_to(dtype_, value));
  }
}

void Tensor::set_integer(int64_t offset, int64_t value) {
  if (dtype_ == DType::F64) return store(offset, static_cast<double>(value));
  if (is_float(dtype_)) return set_real(offset, static_cast<float>(value));
  switch (size_of(dtype_)) {
    case 1: return store(offset, static_cast<uint8_t>(wrap_to(dtype_, value)));
    case 2: return store(offset, static_cast<uint16_t>(value));
    case 4: return store(offset, static_cast<uint32_t>(value));
    default: return store(offset, value);
  }
}

std::vector<double> Tensor::reals() const {
  Allowance::spend(size(), sizeof(double));
  std::vector<double> values;
  values.reserve(size());
  walk<1>(shape_, {strides_}, [&](const auto& at) { values.push_back(real(at[0])); });
  return values;
}

std::vector<double> Tensor::reals(int64_t first, int64_t count) const {
  const Allowance::Exemption passing;
  const Tensor piece = elements(first, std::min(count, size() - first)).cast(DType::F64);
  const auto* values = reinterpret_cast<const double*>(piece.data());
  return {values, values + piece.size()};
}

std::vector<int64_t> Tensor::integers() const {
  Allowance::spend(size(), sizeof(int64_t));
  std::vector<int64_t> values;
  values.reserve(size());
  walk<1>(shape_, {strides_}, [&](const auto& at) { values.push_back(integer(at[0])); });
  return values;
}

bool Tensor::is_dense() const {
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1 && strides_[axis] != product(shape_, axis + 1)) return false;
  }
  return true;
}

Tensor Tensor::dense() const {
  if (is_dense()) return view(shape_, dense_strides(shape_), 0);
  return deferred_ ? deferred_dense() : clone();
}

Tensor Tensor::deferred_dense() const {
  if (is_dense()) return dense();
  return deferred(dtype_, shape_, std::bind_front(&Tensor::copy_elements, *this), {*this});
}

Tensor Tensor::clone() const {
  if (dtype_ == DType::String) return from_strings(shape_, strings());
  Tensor copy(dtype_, shape_);
  copy.assign(*this);
  return copy;
}

Tensor Tensor::reshaped(Extents shape) const {
  expect(product(shape) == size(), "a reshape keeps the number of elements");
  Extents strides = dense_strides(shape);
  return dense().view(std::move(shape), std::move(strides), 0);
}

Tensor Tensor::view(Extents shape, Extents strides, int64_t offset) const {
  Tensor result = *this;
  result.shape_ = std::move(shape);
  result.strides_ = std::move(strides);
  if (result.size() > 0) result.offset_ += offset;
  return result;
}

Tensor Tensor::reinterpreted(DType dtype) const {
  expect(size_of(dtype) == size_of(dtype_), "a bit cast keeps the element size");
  Tensor result = *this;
  result.dtype_ = dtype;
  return result;
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (deferred_) {
    const auto make = [source = *this, dtype](int64_t first, int64_t count, std::byte* to) {
      source.elements(first, count).cast(dtype).copy_elements(0, count, to);
    };
    return deferred(dtype, shape_, make, {*this});
  }
  Tensor result(dtype, shape_);
  if (is_dense() && widen_quickly(*this, result)) return result;
  int64_t next = 0;
  walk<1>(shape_, {strides_}, [&](const auto& at) {
    if (is_float(dtype_) || (dtype_ == DType::U64 && dtype == DType::F64)) {
      result.set_real(next++, real(at[0]));
    } else if (dtype_ == DType::U64 && is_float(dtype)) {
      result.set_real(next++, static_cast<float>(load<uint64_t>(at[0])));
    } else {
      result.set_integer(next++, integer(at[0]));
    }
  });
  return result;
}

void Tensor::assign(const Tensor& source) {
  expect(source.shape_ == shape_ && source.dtype_ == dtype_, "assignment needs tensors of one type");
  if (is_dense()) {
    source.copy_elements(0, size(), data());
  } else {
    walk<2>(shape_, {strides_, source.strides_}, [&](const auto& at) { set_element(at[0], source, at[1]); });
  }
}

bool Tensor::is_identical(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (bytes() > kComparedByContent) return origin() == other.origin() && strides_ == other.strides_;
  return contents_of(dense().loaded()) == contents_of(other.dense().loaded());
}

size_t Tensor::hash() const {
  return bytes() > kComparedByContent
             ? hash_together(std::hash<const void*>()(origin().first), origin().second)
             : std::hash<std::string_view>()(contents_of(dense().loaded()));
}

std::string Tensor::text() const {
  constexpr int64_t kShown = 8;
  if (size() > kShown) return "{...}";
  if (is_float(dtype_)) return fmt::format("{{{:g}}}", fmt::join(reals(), ", "));
  return fmt::format("{{{}}}", fmt::join(integers(), ", "));
}

}  // namespace ingot
