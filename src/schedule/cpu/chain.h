#pragma once

#include <span>

#include "schedule/cpu/vector_kernel.h"

// What strips are cut from.
namespace ingot::cpu {

inline constexpr int64_t kStripBytes = kMachine.near_bytes() / 4;
inline constexpr size_t kMostKernelsInStrips = 64;

// How many steps touch a buffer, and write it.
struct Traffic {
  int users = 0, writers = 0;
};
// By buffer, with the steps inside these.
std::map<int, Traffic> traffic_in(const Steps& steps);

// The one axis along which the position is the loop's own, or -1.
int axis_along(const Index& position, const Dim& loop);

// A length of at most `longest` with which little is computed twice.
Dim equal_parts(const Dim& extent, int64_t longest);

// Consecutive kernels that each have a loop along one axis, and hand on values only at equal positions of it.
class Chain {
 public:
  Chain(Routine& routine, const std::map<int, Traffic>& traffic, Dim extent)
      : routine_(&routine), all_(&traffic), extent_(std::move(extent)) {}

  size_t length() const { return loops_.size(); }
  int axis_of(int buffer) const { return axes_.at(buffer); }

  // The first kernel joins along `first_loop`, and a later one along any loop that can.
  bool extend(Step& step, int first_loop);
  // The last strip overlaps its neighbour, so a chain must not update what others wrote.
  bool can_be_repeated() const;
  // The bytes that would no longer leave the cache.
  int64_t gain() const;
  Dim best_length() const;
  Strips cut(std::span<Step> steps, const Dim& length, std::string start) const;

 private:
  bool extend_along(Step& step, int loop);
  bool hands_on(int buffer) const { return own_.at(buffer).writers > 0 && read_.contains(buffer); }
  // Whether it needs room for only one strip.
  bool is_private(int buffer) const;
  int64_t strip_length(int64_t bytes) const;
  void shorten(Kernel& kernel, int loop, const Strips& strips) const;

  Routine* routine_;
  const std::map<int, Traffic>* all_;
  Dim extent_;
  std::vector<int> loops_;  // By kernel.
  std::map<int, Traffic> own_;
  std::set<int> read_;
  std::map<int, int> axes_;  // By buffer: the axis that all its accesses have the loop on, or -1.
  int64_t weight_bytes_ = 0;
  bool cuts_innermost_ = false;  // Then a strip must be long enough to fill vectors.
};

}  // namespace ingot::cpu
