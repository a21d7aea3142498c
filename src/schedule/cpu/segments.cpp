#include "schedule/cpu/segments.h"

#include "loops/repairs.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kFewestWeightsToBalance = 2048;
constexpr int64_t kLongestBalancedLoop = 64;

std::vector<int> tile_sizes(const VectorKernel& kernel, int unroll, int lanes) {
  std::vector<int> sizes{unroll};
  if (lanes == 1 && unroll >= 6) sizes.push_back(unroll / 3);
  // Each tile reads all of a product's weights, so a few leftover rows should share one.
  if (lanes == 1 && (unroll == 4 || unroll == 5) && kernel.is_contraction()) sizes = {unroll, 3, 2};
  // A lone vector waits on its own latency.
  for (int half = unroll / 2; lanes > 1 && half > 1 && kernel.is_contraction(); half /= 2)
    sizes.push_back(half);
  if (unroll > 1) sizes.push_back(1);
  return sizes;
}

// Whole tiles, then tiles of 4 and 3. Only 1, 2 and 5 rows need less.
std::vector<Segment> balanced_segments(const Dim& extent, int unroll) {
  std::vector<Segment> segments;
  Dim start;
  const auto add = [&](const Dim& trips, int count) {
    segments.push_back({start, trips, count, 1, 1});
    start += trips * count;
  };
  if (unroll > 4) {
    const Dim over = floor_mod(extent, unroll);
    const Dim is_awkward = is_equal(floor_div(over + 1, 2), 1);
    add(max(floor_div(extent, unroll) - is_awkward, 0), unroll);
  }
  const Dim rest = extent - start;
  add(min(max(rest - ceil_div(rest, 4) * 3, 0), floor_div(rest, 4)), 4);
  add(floor_div(extent - start, 3), 3);
  add(min(floor_div(extent - start, 2), 1), 2);
  add(min(extent - start, 1), 1);
  return segments;
}

}  // namespace

Dim trips_of(const std::vector<Segment>& segments) {
  Dim trips;
  for (const Segment& segment : segments) trips += segment.trips;
  return trips;
}

std::vector<Segment> fixed_segments(int64_t extent, int unroll, int lanes) {
  std::vector<Segment> segments;
  const int64_t tile = int64_t{unroll} * lanes;
  const int64_t left = extent % tile;
  if (extent >= tile) segments.push_back({0, extent / tile, unroll, lanes, lanes});
  if (left > 0)
    segments.push_back(
        {extent - left, 1, static_cast<int>((left + lanes - 1) / lanes), lanes, (left - 1) % lanes + 1});
  return segments;
}

bool balances_last_tiles(const VectorKernel& kernel, int loop) {
  if (!kernel.is_contraction() || loop >= kernel.parallel || loop == kernel.vector_loop ||
      repair_in(kernel) || !may_be_shorter_than(kernel.extent(loop), kLongestBalancedLoop))
    return false;
  const bool across_results = kernel.lanes_hold_results();
  const int64_t columns = across_results ? estimate(kernel.extent(kernel.vector_loop)) : 1;
  if (!kernel.factor(1).index.mentions(kernel.name(loop)))
    return columns * typical_steps(kernel) >= kFewestWeightsToBalance;
  // With attention's queries in the lanes, its keys are the rows.
  return across_results && !kernel.factor(0).index.mentions(kernel.name(loop)) &&
         !kernel.factor(1).index.mentions(kernel.name(kernel.vector_loop)) &&
         columns * typical_steps(kernel) >= kFewestWeightsToBalance / 2;
}

std::vector<Segment> open_segments(const VectorKernel& kernel, int loop, const Dim& extent, int unroll,
                                   int lanes, const Cpu& cpu) {
  if (unroll >= 4 && balances_last_tiles(kernel, loop)) return balanced_segments(extent, unroll);
  std::vector<Segment> segments;
  Dim start;
  int64_t most_left = extent.most();
  for (const int count : tile_sizes(kernel, unroll, lanes)) {
    const int64_t tile = int64_t{count} * lanes;
    if (most_left < tile || extent == start) continue;
    // Saying how few trips there can be lets a tile that occurs at most once do without a loop.
    const Dim trips = floor_div(extent - start, tile);
    segments.push_back({start, most_left < 2 * tile ? min(trips, 1) : trips, count, lanes, lanes});
    start += trips * tile;
    most_left = tile - 1;
  }
  if (lanes == 1 || extent == start) return segments;
  const Dim left = floor_mod(extent, lanes);
  if (left.is_constant())
    return left == 0 ? segments : joined(segments, std::vector<Segment>{{extent - left, 1, 1, lanes, left}});
  segments.push_back(cpu.has_masks ? Segment{start, min(extent - start, 1), 1, lanes, extent - start}
                                   : Segment{start, extent - start, 1, 1, 1});
  return segments;
}

}  // namespace ingot::cpu
