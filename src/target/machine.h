#pragma once

#include <cstdint>

namespace ingot {

// The core that every cost model has in mind. An object runs on machines that are not known when it is
// compiled, so this is a server's core of the last ten years. What differs between levels is in cpu.h.
struct Machine {
  int64_t cache_line = 64;
  int64_t second_level_bytes = 1 << 20;
  int64_t conflicting_stride = 2048;  // Streams a multiple of this apart crowd into the same cache sets.
  int64_t lines_in_flight = 16;
  int64_t page = 4096;
  int64_t near_pages = 64;  // Whose addresses the first level translates.

  // Of float32 in the widest vector. All levels share their weights, whose layout suits this one.
  int64_t lanes = 16;
  int64_t widest_shuffled_stride = 4;  // Up to here, loading everything and picking beats loading each lane.

  double arithmetic_per_cycle = 2;
  double loads_per_cycle = 2;
  double wide_loads_per_cycle = 1.1;  // Of 64 bytes, broadcasts too, as Ice Lake sustains beside arithmetic.
  double instructions_per_cycle = 3;  // Less than a core can issue, as another thread may share it.
  double second_level_bytes_per_cycle = 24;

  struct {
    double latency = 4;  // Of arithmetic.
    double call = 60;
    double near_line = 2;  // From the second-level cache.
    double far_line = 7;
  } cycles;

  // What these are worth in plain vector instructions.
  struct {
    double scattered_lane = 1.5;
    double transposed_load = 6;
    double misaligned_vector = 2.5;
    double horizontal_sum = 10;
    double dividing_address = 6;
  } instructions;

  // So many independent sums hide the latency of each.
  constexpr int busy_chains() const { return static_cast<int>(arithmetic_per_cycle * cycles.latency); }

  // What a program can count on keeping in the second-level cache.
  constexpr int64_t near_bytes() const { return second_level_bytes * 3 / 4; }
  // The share of that for data that is read again while other data passes.
  constexpr int64_t resident_bytes() const { return near_bytes() * 2 / 3; }
  // Up to here most of a program stays near, and a prefetch would only take bandwidth.
  constexpr int64_t mostly_near_bytes() const { return second_level_bytes * 5 / 4; }
};

inline constexpr Machine kMachine;

}  // namespace ingot
