#include "schedule/weights.h"

#include "target/machine.h"

namespace ingot {
namespace {

int64_t round_up(int64_t value, int64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

int64_t padded_bytes(const Tensor& view, int outer_rank, int64_t width) {
  if (width == 0) return view.bytes();
  const int64_t panels = product(view.shape(), 0, outer_rank) * round_up(view.shape().back(), width) / width;
  return panels * Weights::panel_pitch(view, outer_rank, width) * size_of(view.dtype());
}

// One run of the last axis at a time: the source is usually contiguous along it.
void copy_rows(const Tensor& source, std::byte* to, const Extents& to_strides) {
  const int size = size_of(source.dtype());
  Extents rows = source.shape();
  const int64_t length = rows.empty() ? 1 : std::exchange(rows.back(), 1);
  const int64_t step = rows.empty() ? 1 : source.strides().back();
  walk<2>(rows, {to_strides, source.strides()},
          [&](const auto& at) { source.copy_run(at[1], step, length, to + at[0] * size); });
}

void copy_panels(const Tensor& view, int outer_rank, int64_t width, int64_t pitch, std::byte* to) {
  if (width == 0) return copy_rows(view, to, dense_strides(view.shape()));
  const int64_t length = view.shape().back();
  Extents packed = view.shape();
  packed.back() = width;
  packed.insert(packed.begin() + outer_rank, round_up(length, width) / width);
  Extents strides = dense_strides(packed);
  for (int axis = 0; axis <= outer_rank; ++axis)
    strides[axis] = product(packed, axis + 1, outer_rank + 1) * pitch;
  const int64_t panel_bytes = strides[outer_rank] * size_of(view.dtype());
  strides.erase(strides.begin() + outer_rank);
  for (int64_t start = 0; start < length; start += width) {
    Extents shape = view.shape();
    shape.back() = std::min(width, length - start);
    copy_rows(view.view(shape, view.strides(), start * view.strides().back()),
              to + start / width * panel_bytes, strides);
  }
}

}  // namespace

Weights::Key Weights::layout_key(const Tensor& view, int outer_rank, int64_t width) {
  // Routines may split or join a kernel's loops differently, and still read the same weights in the same
  // order.
  Extents shape;
  Extents strides;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const bool joins = axis > 0 && strides.back() == view.strides()[axis] * view.shape()[axis] &&
                       (width == 0 || (axis != outer_rank && axis != view.rank() - 1));
    if (!joins) shape.push_back(1), strides.push_back(0);
    shape.back() *= view.shape()[axis];
    strides.back() = view.strides()[axis];
  }
  return {product(view.shape(), 0, outer_rank), width, view.view(shape, strides, 0)};
}

const Tensor& Weights::as_words(const Tensor& bytes) {
  const auto [words, added] = words_.try_emplace(bytes);
  if (added) {
    const auto make = [bytes](int64_t first, int64_t count, std::byte* to) {
      bytes.copy_elements(4 * first, 4 * count, to);
    };
    words->second = Tensor::deferred(DType::I32, part(bytes.shape(), 0, bytes.rank() - 1), make, {bytes});
  }
  return words->second;
}

const Encoding* Weights::encoded(const Tensor& view, std::optional<int> outer_rank,
                                 const std::function<std::optional<Encoding>()>& find) {
  const auto [entry, added] =
      encodings_.try_emplace(layout_key(view, outer_rank.value_or(0), outer_rank ? 1 : 0));
  std::optional<Encoding>& encoding = entry->second;
  if (added) encoding = find();
  return encoding ? &*encoding : nullptr;
}

// Panels are read side by side. They must not crowd into the same sets of the cache.
int64_t Weights::panel_pitch(const Tensor& view, int outer_rank, int64_t width) {
  const int size = size_of(view.dtype());
  const int64_t elements = product(view.shape(), outer_rank, view.rank() - 1) * width;
  const bool conflicts =
      elements * size % kMachine.conflicting_stride == 0 && view.shape().back() > 2 * width;
  return conflicts ? elements + kMachine.cache_line / size : elements;
}

int64_t Weights::add_panels(const Tensor& view, int outer_rank, int64_t width) {
  const int64_t size = padded_bytes(view, outer_rank, width);
  const int64_t offset =
      round_up(bytes_, std::min<int64_t>(std::bit_ceil<uint64_t>(size), kMachine.cache_line));
  const auto [entry, added] =
      entries_.emplace(layout_key(view, outer_rank, width), Entry{view, outer_rank, width, offset});
  if (added) {
    bytes_ = offset + size;
    padding_ += size - view.bytes();
  }
  return entry->second.offset;
}

bool Weights::affords_padding(const Tensor& view, int outer_rank, int64_t width) const {
  constexpr int64_t kAllowance = 48 << 10;
  const int64_t waste = padded_bytes(view, outer_rank, width) - view.bytes();
  if (entries_.contains(layout_key(view, 0, 0))) return false;
  return entries_.contains(layout_key(view, outer_rank, width)) ||
         padding_ + waste <= kAllowance + (bytes_ + view.bytes()) / 8;
}

bool Weights::would_duplicate(const Tensor& tensor, int64_t stride) const {
  const auto [first, last] = vector_strides_.equal_range(tensor.origin());
  return first != last &&
         std::none_of(first, last, [&](const auto& stored) { return stored.second == stride; });
}

std::map<int64_t, int64_t> Weights::tensors_of_at_least(int64_t bytes) const {
  std::map<int64_t, int64_t> found;
  for (const auto& [key, entry] : entries_) {
    const int64_t size = padded_bytes(entry.view, entry.outer_rank, entry.width);
    if (size >= bytes) found[entry.offset] = entry.offset + size;
  }
  return found;
}

int64_t Weights::largest_tensor_bytes() const {
  int64_t largest = 0;
  for (const auto& [key, entry] : entries_) largest = std::max(largest, entry.view.bytes());
  return largest;
}

void Weights::write(std::byte* memory) const {
  for (const auto& [key, entry] : entries_)
    copy_panels(entry.view, entry.outer_rank, entry.width, entry.pitch(), memory + entry.offset);
}

// It is cut along the axis that varies slowest in its layout.
void Weights::Entry::write_in_pieces(const Sink& sink) const {
  constexpr int64_t kPieceBytes = 1 << 22;
  const Tensor whole = view.rank() == 0 ? view.reshaped({1}) : view;
  const int last = whole.rank() - 1;
  int axis = 0;
  while (axis < (width == 0 ? last : outer_rank) && whole.shape()[axis] == 1) ++axis;
  const bool cuts_panels = width > 0 && axis == outer_rank;
  if (cuts_panels) axis = last;
  const int64_t extent = whole.shape()[axis];
  const int64_t unit = cuts_panels ? width : 1;
  const int64_t unit_bytes = padded_bytes(view, outer_rank, width) / (round_up(extent, unit) / unit);
  const int64_t step = std::max<int64_t>(kPieceBytes / unit_bytes, 1) * unit;
  std::string piece;
  for (int64_t start = 0; start < extent; start += step) {
    Extents shape = whole.shape();
    shape[axis] = std::min(step, extent - start);
    piece.assign(round_up(shape[axis], unit) / unit * unit_bytes, '\0');
    copy_panels(whole.view(shape, whole.strides(), start * whole.strides()[axis]), outer_rank, width, pitch(),
                reinterpret_cast<std::byte*>(piece.data()));
    sink(piece);
  }
}

void Weights::write_in_pieces(const Sink& sink) const {
  std::map<int64_t, const Entry*> by_offset;
  for (const auto& [key, entry] : entries_) {
    if (entry.view.size() > 0) by_offset[entry.offset] = &entry;
  }
  int64_t done = 0;
  for (const auto& [offset, entry] : by_offset) {
    sink(std::string(offset - done, '\0'));
    entry->write_in_pieces(sink);
    done = offset + padded_bytes(entry->view, entry->outer_rank, entry->width);
  }
  sink(std::string(bytes_ - done, '\0'));
}

}  // namespace ingot
