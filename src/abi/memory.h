#pragma once

#include <cstddef>
#include <memory>

namespace ingot::abi {

// 64-byte aligned, as state and scratch must be. It only grows, and growing loses the contents.
class Memory {
 public:
  void* reserve(size_t bytes) {
    if (bytes <= bytes_) return data();
    lines_.reset();
    bytes_ = 0;
    lines_.reset(new Line[bytes / sizeof(Line) + 1]);
    bytes_ = bytes;
    return data();
  }
  void* data() const { return lines_.get(); }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::unique_ptr<Line[]> lines_;
  size_t bytes_ = 0;
};

}  // namespace ingot::abi
