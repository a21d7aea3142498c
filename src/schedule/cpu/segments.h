#pragma once

#include "schedule/cpu/vector_kernel.h"
#include "target/cpu.h"

// How tiles cover a loop.
namespace ingot::cpu {

// A stretch of a loop that is covered by `trips` equal tiles.
struct Segment {
  Dim start;
  Dim trips;
  int count;       // Vectors in a tile.
  int lanes;       // Of each.
  Dim last_lanes;  // How many lanes of the last vector lie inside the loop.
};

Dim trips_of(const std::vector<Segment>& segments);

// Covers a loop with tiles of `unroll` vectors, and what is left with a smaller one.
std::vector<Segment> fixed_segments(int64_t extent, int unroll, int lanes);

// Likewise where the loop's length is known only at run time, and there must be code for whatever is left.
std::vector<Segment> open_segments(const VectorKernel& kernel, int loop, const Dim& extent, int unroll,
                                   int lanes, const Cpu& cpu);

// Whether the loop runs over the rows of a large product, and a few of them may be all there is. Its last
// tiles then share what is left, since a tile of one row takes nearly as long as one of three.
bool balances_last_tiles(const VectorKernel& kernel, int loop);

}  // namespace ingot::cpu
