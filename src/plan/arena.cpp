#include "plan/arena.h"

#include <map>

namespace ingot::plan {
namespace {

struct Lifetime {
  int first = -1, last = -1;
};

void measure_lifetimes(const Steps& steps, int& clock, std::vector<Lifetime>& lifetimes) {
  for (const Step& step : steps) {
    const int start = clock++;
    for (const int buffer : buffers_of(step)) {
      lifetimes[buffer] = {lifetimes[buffer].first < 0 ? start : lifetimes[buffer].first, start};
    }
    for (const Steps* inner : lists_in(step)) measure_lifetimes(*inner, clock, lifetimes);
    if (std::holds_alternative<Repetition>(step)) {
      // What comes from before a loop is needed again in its next round.
      for (Lifetime& lifetime : lifetimes) {
        if (lifetime.first <= start && lifetime.last >= start) lifetime.last = clock;
      }
      ++clock;
    } else if (const auto* strips = std::get_if<Strips>(&step)) {
      // Each strip touches its part of the whole tensors.
      for (const int buffer : buffers_in(strips->body)) {
        if (!strips->private_buffers.contains(buffer))
          lifetimes[buffer] = {std::min(lifetimes[buffer].first, start), clock};
      }
      ++clock;
    }
  }
}

Dim whole_lines(const Dim& bytes) { return ceil_div(bytes, kCacheLine) * kCacheLine; }

// First fit, for sizes known now.
class FixedArena {
 public:
  int64_t place(int64_t bytes, const Lifetime& lifetime) {
    std::erase_if(live_, [&](const auto& entry) { return entry.second.last < lifetime.first; });
    int64_t offset = 0;
    for (const auto& [start, block] : live_) {
      if (offset + bytes <= start) break;
      offset = block.end;
    }
    if (bytes > 0) live_[offset] = {offset + bytes, lifetime.last};
    size_ = std::max(size_, offset + bytes);
    return offset;
  }
  int64_t size() const { return size_; }

 private:
  struct Block {
    int64_t end;
    int last;
  };
  std::map<int64_t, Block> live_;
  int64_t size_ = 0;
};

// For sizes known at run time: a slot is reused where one size is provably the greater.
struct Slot {
  Dim bytes;
  int last;
  std::vector<int> buffers;
};

void place_in_slot(std::vector<Slot>& slots, int buffer, const Dim& bytes, const Lifetime& lifetime) {
  for (const bool may_grow : {false, true}) {
    for (Slot& slot : slots) {
      if (slot.last >= lifetime.first ||
          !(may_grow ? surely_at_most(slot.bytes, bytes) : surely_at_most(bytes, slot.bytes)))
        continue;
      slot.bytes = may_grow ? bytes : slot.bytes;
      slot.last = lifetime.last;
      slot.buffers.push_back(buffer);
      return;
    }
  }
  slots.push_back({bytes, lifetime.last, {buffer}});
}

}  // namespace

void assign_scratch(Routine& routine) {
  std::vector<Lifetime> lifetimes(routine.buffers.size());
  int clock = 0;
  measure_lifetimes(routine.steps, clock, lifetimes);
  std::vector<int> order = axis_range(0, static_cast<int>(lifetimes.size()));
  std::erase_if(order, [&](int i) {
    return routine.buffers[i].kind != Buffer::Kind::Scratch || lifetimes[i].first < 0;
  });
  std::ranges::sort(order, {}, [&](int i) { return std::pair(lifetimes[i].first, i); });

  FixedArena fixed;
  std::vector<Slot> slots;
  for (const int i : order) {
    Buffer& buffer = routine.buffers[i];
    if (buffer.bytes.is_constant()) {
      buffer.offset = fixed.place(whole_lines(buffer.bytes).value(), lifetimes[i]);
    } else {
      // In a branch that is not taken, a size may be negative.
      place_in_slot(slots, i, max(buffer.bytes, 0), lifetimes[i]);
    }
  }
  routine.scratch_bytes = fixed.size();
  for (const Slot& slot : slots) {
    for (const int i : slot.buffers) routine.buffers[i].offset = routine.scratch_bytes;
    routine.scratch_bytes += whole_lines(slot.bytes);
  }
}

}  // namespace ingot::plan
