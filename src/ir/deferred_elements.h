#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "ir/tensor.h"

namespace ingot {

// The storage of a deferred tensor. Long runs are made straight into the reader's memory. Other reads go
// through small blocks, which are dropped again once they are out of use. For one thread at a time.
class DeferredElements : public std::enable_shared_from_this<DeferredElements> {
 public:
  DeferredElements(int64_t count, int element_bytes, int cost, Tensor::Maker make);

  // How many makers run for each element that is read.
  int cost() const { return whole_ ? 0 : cost_; }

  // It is valid until the next read of any deferred tensor.
  const std::byte* at(int64_t index);
  void read(int64_t first, int64_t step, int64_t count, std::byte* to);
  // From now on all of them stay in memory.
  std::byte* whole();

 private:
  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    int64_t last_read = 0;
  };

  void make_run(int64_t first, int64_t count, std::byte* to) const;
  void make_block(int64_t number);
  const std::byte* in_block(uint64_t byte);
  template <size_t kBytes>
  void gather(int64_t first, int64_t step, int64_t count, std::byte* to);
  // Returns whether it has none left.
  bool drop_idle_blocks();

  int64_t count_;
  int element_bytes_;
  int cost_;
  Tensor::Maker make_;
  std::unique_ptr<std::byte[]> whole_;
  std::vector<Block> blocks_;  // Empty while it is out of use.
  int64_t blocks_made_ = 0;    // Since then.
  int64_t elements_read_ = 0;  // Through blocks.
  bool was_read_ = false;      // Since blocks were last dropped.
};

// Elements that lie `step` elements apart, to lie side by side.
void copy_strided(const std::byte* from, int64_t step, int64_t count, int element_bytes, std::byte* to);

}  // namespace ingot
