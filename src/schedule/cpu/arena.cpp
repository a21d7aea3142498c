#include "schedule/cpu/arena.h"

#include <map>

#include "support/error.h"

namespace ingot::cpu {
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
    if (std::holds_alternative<loops::Repetition>(step)) {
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

Dim whole_lines(const Dim& bytes) { return ceil_div(bytes, kMachine.cache_line) * kMachine.cache_line; }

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

// The scratch buffers that are used, in the order in which they come to life.
std::vector<std::pair<int, Lifetime>> by_birth(const Routine& routine) {
  std::vector<Lifetime> lifetimes(routine.buffers.size());
  int clock = 0;
  measure_lifetimes(routine.steps, clock, lifetimes);
  std::vector<std::pair<int, Lifetime>> order;
  for (int i = 0; i < std::ssize(lifetimes); ++i) {
    if (routine.buffers[i].kind == Buffer::Kind::Scratch && lifetimes[i].first >= 0)
      order.emplace_back(i, lifetimes[i]);
  }
  std::ranges::sort(order, {}, [](const auto& entry) { return std::pair(entry.second.first, entry.first); });
  return order;
}

}  // namespace

Dim assign_scratch(Routine& routine) {
  // A vector past the last key may be read.
  for_each_step(routine.steps, [&](const Step& step) {
    if (const auto* top = std::get_if<loops::Selection>(&step))
      routine.buffers[top->keys].bytes += kMachine.cache_line;
  });
  FixedArena fixed;
  std::vector<Slot> slots;
  for (const auto& [i, lifetime] : by_birth(routine)) {
    Buffer& buffer = routine.buffers[i];
    if (buffer.bytes.is_constant()) {
      buffer.offset = fixed.place(whole_lines(buffer.bytes).value(), lifetime);
    } else {
      // In a branch that is not taken, a size may be negative.
      place_in_slot(slots, i, max(buffer.bytes, 0), lifetime);
    }
  }
  Dim bytes = fixed.size();
  for (const Slot& slot : slots) {
    for (const int i : slot.buffers) routine.buffers[i].offset = bytes;
    bytes += whole_lines(slot.bytes);
  }
  return bytes;
}

Dim assign_common(Program& program, Dim start) {
  std::map<int, Dim> offsets;
  for (Routine* routine : program.routines()) {
    for (Buffer& buffer : routine->buffers) {
      if (buffer.kind != Buffer::Kind::Common) continue;
      const auto [offset, added] = offsets.try_emplace(buffer.port, start);
      if (added) start += whole_lines(max(buffer.bytes, 0));
      buffer.offset = offset->second;
    }
  }
  return start;
}

void verify_scratch(const Routine& routine) {
  struct Live {
    int64_t start, end;
    int last;
  };
  std::vector<Live> live;
  for (const auto& [i, lifetime] : by_birth(routine)) {
    std::erase_if(live, [&](const Live& other) { return other.last < lifetime.first; });
    const int64_t start = estimate(routine.buffers[i].offset);
    const int64_t end = start + estimate(routine.buffers[i].bytes);
    for (const Live& other : live)
      expect(std::max(start, other.start) >= std::min(end, other.end), "live buffers do not overlap");
    live.push_back({start, end, lifetime.last});
  }
}

}  // namespace ingot::cpu
