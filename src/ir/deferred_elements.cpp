#include "ir/deferred_elements.h"

#include "ir/allowance.h"

namespace ingot {
namespace {

// A walk down a column holds one block for each row.
constexpr int64_t kBlockBytes = 4096;
constexpr int64_t kBlocksBetweenDrops = 3072;
// A block is idle once so many elements have been read from the others of its tensor.
constexpr int64_t kIdleReads = 1 << 21;
// A walk that has made each block so often comes back too slowly for that rule.
constexpr int64_t kMostRemakes = 8;
constexpr int64_t kShortestDirectRun = 512;
// So that a maker's temporaries stay in the cache.
constexpr int64_t kLongestMadeRun = 1 << 14;

thread_local int64_t blocks_since_drop = 0;
thread_local std::vector<std::weak_ptr<DeferredElements>> holders_of_blocks;

}  // namespace

DeferredElements::DeferredElements(int64_t count, int element_bytes, int cost, Tensor::Maker make)
    : count_(count), element_bytes_(element_bytes), cost_(cost), make_(std::move(make)) {}

void DeferredElements::make_run(int64_t first, int64_t count, std::byte* to) const {
  const Allowance::Exemption paid_for_at_the_start;
  for (int64_t done = 0; done < count; done += kLongestMadeRun)
    make_(first + done, std::min(kLongestMadeRun, count - done), to + done * element_bytes_);
}

bool DeferredElements::drop_idle_blocks() {
  if (!std::exchange(was_read_, false)) {
    blocks_ = std::vector<Block>();
    blocks_made_ = 0;
  } else if (blocks_made_ < kMostRemakes * std::ssize(blocks_)) {
    for (Block& block : blocks_) {
      if (block.last_read < elements_read_ - kIdleReads) block.bytes.reset();
    }
  }
  return blocks_.empty();
}

void DeferredElements::make_block(int64_t number) {
  const int64_t length = kBlockBytes / element_bytes_;
  auto bytes = std::make_unique_for_overwrite<std::byte[]>(kBlockBytes);
  make_run(number * length, std::min(length, count_ - number * length), bytes.get());
  if (++blocks_since_drop == kBlocksBetweenDrops) {
    blocks_since_drop = 0;
    std::erase_if(holders_of_blocks, [](const std::weak_ptr<DeferredElements>& holder) {
      const auto alive = holder.lock();
      return !alive || alive->drop_idle_blocks();
    });
  }
  if (blocks_.empty()) {
    blocks_.resize((count_ + length - 1) / length);
    holders_of_blocks.push_back(weak_from_this());
  }
  blocks_[number].bytes = std::move(bytes);
  ++blocks_made_;
}

[[gnu::always_inline]] inline const std::byte* DeferredElements::in_block(uint64_t byte) {
  const uint64_t number = byte / kBlockBytes;
  if (blocks_.empty() || !blocks_[number].bytes) make_block(static_cast<int64_t>(number));
  Block& block = blocks_[number];
  block.last_read = elements_read_;
  was_read_ = true;
  return block.bytes.get() + byte % kBlockBytes;
}

const std::byte* DeferredElements::at(int64_t index) {
  ++elements_read_;
  return whole_ ? whole_.get() + index * element_bytes_ : in_block(index * element_bytes_);
}

template <size_t kBytes>
void DeferredElements::gather(int64_t first, int64_t step, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * kBytes, in_block((first + i * step) * kBytes), kBytes);
}

void DeferredElements::read(int64_t first, int64_t step, int64_t count, std::byte* to) {
  if (whole_) return copy_strided(whole_.get() + first * element_bytes_, step, count, element_bytes_, to);
  if (step == 1 && count >= kShortestDirectRun) return make_run(first, count, to);
  elements_read_ += count;
  if (step == 1) {
    for (int64_t byte = first * element_bytes_, end = byte + count * element_bytes_; byte < end;) {
      const int64_t run = std::min(end - byte, kBlockBytes - byte % kBlockBytes);
      to = std::copy_n(in_block(byte), run, to);
      byte += run;
    }
    return;
  }
  switch (element_bytes_) {
    case 1: return gather<1>(first, step, count, to);
    case 2: return gather<2>(first, step, count, to);
    case 4: return gather<4>(first, step, count, to);
    default: return gather<8>(first, step, count, to);
  }
}

std::byte* DeferredElements::whole() {
  if (!whole_) {
    auto bytes = std::make_unique_for_overwrite<std::byte[]>(count_ * element_bytes_);
    make_run(0, count_, bytes.get());
    whole_ = std::move(bytes);
    make_ = nullptr;
  }
  return whole_.get();
}

void copy_strided(const std::byte* from, int64_t step, int64_t count, int element_bytes, std::byte* to) {
  const auto copy_each = [&]<int64_t kBytes>() {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kBytes, from + i * step * kBytes, kBytes);
  };
  switch (step == 1 ? 0 : element_bytes) {
    case 0: return void(std::copy_n(from, count * element_bytes, to));
    case 1: return copy_each.operator()<1>();
    case 2: return copy_each.operator()<2>();
    case 4: return copy_each.operator()<4>();
    case 8: return copy_each.operator()<8>();
    default: return copy_each.operator()<size_of(DType::String)>();
  }
}

}  // namespace ingot
