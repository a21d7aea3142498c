#include "schedule/gpu/tile_search.h"

#include <cmath>

#include "schedule/long_sums.h"
#include "support/sort_stably.h"

namespace ingot::gpu {
namespace {

constexpr int kMostCellsAlongLoop = 8;
constexpr int kMostUnrolledCost = 288;  // In instructions.
constexpr int kMostUnrolledSteps = 16;
constexpr int kMostUnrolledTaps = 27;
constexpr int kLongEpilogue = 1200;
constexpr int kMostPreloadingCells = 8;
constexpr int kLanesInLine = 8;  // Whose vectors fill a line of the cache.
constexpr int64_t kShortestStagedSum = 32;

class Candidates {
 public:
  Candidates(const Traits& traits, const Crew& crew) : traits_(traits), crew_(crew) {
    Axes by_stride = axis_range(0, traits.parallel);
    std::ranges::reverse(by_stride);
    if (!traits.accesses.empty()) {
      sort_stably(by_stride, [&](int loop) {
        const int64_t stride = traits.accesses[0].strides[loop];
        return std::pair(traits.extents[loop] == 1, stride == 0 ? INT64_MAX : stride);
      });
    }
    const Tiling plain{.cuts = std::vector<Tiling::Cut>(traits.loop_count()), .order = by_stride};
    try_splits(plain);
    for (const int first : by_stride) {
      if (first == by_stride[0] || is_contiguous(first)) try_columns(plain, first);
    }
    if (crew.is_spread && !traits.sides[0].empty() && !traits.sides[1].empty()) try_staging();
  }

  TileSearch::Result release() { return std::move(best_); }

 private:
  bool any_access(const std::function<bool(const Traits::Access&)>& test) const {
    return std::ranges::any_of(traits_.accesses, test);
  }
  bool is_contiguous(int loop) const {
    return any_access([&](const Traits::Access& access) {
      return access.strides[loop] == 1 && (access.is_inside || traits_.total_words == 0);
    });
  }
  bool is_reused_along(int loop) const {
    return traits_.is_product && any_access([&](const Traits::Access& access) {
             return access.is_inside && access.strides[loop] == 0;
           });
  }

  Tiling::Cut cut(int loop, int cells) const {
    const bool has_vectors =
        any_access([&](const Traits::Access& access) { return access.vector_loop == loop; });
    return {cells, !has_vectors ? 1 : cells % 4 == 0 ? 4 : cells == 2 ? 2 : 1};
  }

  static void move_to(Axes& order, int loop, int place) {
    std::erase(order, loop);
    order.insert(order.begin() + place, loop);
  }

  void try_columns(Tiling tiling, int first) {
    move_to(tiling.order, first, 0);
    const int most = !traits_.is_plain ? 1 : traits_.is_product ? kMostCellsAlongLoop : 4;
    for (int cells = 1; cells <= most && cells < 2 * traits_.extents[first]; cells *= 2) {
      tiling.cuts[first] = cut(first, cells);
      try_lanes(tiling);
      for (const int second : part(tiling.order, 1)) {
        if (is_reused_along(second)) try_rows(tiling, second);
      }
    }
  }

  void try_rows(Tiling tiling, int second) {
    move_to(tiling.order, second, 1);
    const int64_t extent = traits_.extents[second];
    for (int cells = 2; cells <= kMostCellsAlongLoop; ++cells) {
      if (divide_up(extent, cells) == divide_up(extent, cells - 1) && cut(second, cells).run < 4) continue;
      tiling.cuts[second] = cut(second, cells);
      try_lanes(tiling);
    }
  }

  void try_lanes(Tiling tiling) {
    try_splits(tiling);
    const int first = tiling.order[0];
    const int64_t tiles = divide_up(traits_.extents[first], tiling.cuts[first].cells);
    if (!traits_.is_product || traits_.parallel < 2 || !traits_.is_fixed[first]) return;
    for (const int across : {kLanesInLine, kLanesInLine / 2}) {
      tiling.across = across;
      if (tiles > across && tiles % across == 0) return try_splits(tiling);
    }
  }

  void try_splits(Tiling tiling) {
    consider(tiling);
    if (!traits_.may_split) return;
    int64_t tiles = 1;
    for (const int loop : tiling.order) tiles *= divide_up(traits_.extents[loop], tiling.cuts[loop].cells);
    const int64_t idle = crew_.is_spread
                             ? kDevice.processors * kDevice.threads_of_processor / 2 / crew_.copies
                             : crew_.threads;
    const int64_t steps = product(traits_.extents, traits_.parallel);
    // Along a row, neighbouring lanes are worth having even when no thread is idle.
    const int64_t most = std::min<int64_t>(
        {std::max<int64_t>(idle / tiles, traits_.is_product ? 1 : kWarp), steps, crew_.threads});
    for (tiling.splits = 2; tiling.splits <= most; tiling.splits *= 2) {
      const int filling = std::max(kWarp / tiling.splits, 1);
      for (const int between : std::set{1, filling, std::max(filling, kLanesInLine / 2)}) {
        tiling.between = between;
        if (crew_.threads % (between * tiling.splits) == 0) consider(tiling);
      }
    }
  }

  void plan_blocks(Tiling& tiling) const {
    const int64_t steps = traits_.most_steps / tiling.splits;
    // A second set of totals halves a product's tile, so where the bits are free it does without them for
    // longer.
    const int patience = traits_.is_product && !traits_.has_exact_blocks ? 2 : 1;
    tiling.block = traits_.block > 0 && needs_blocks(steps, patience * traits_.block) ? traits_.block : 0;
    tiling.outer = outer_type(traits_.total_words == 2 ? DType::F64 : DType::F32, steps, traits_.block);
  }

  void consider(Tiling tiling) {
    const int cells = tiling.cell_count();
    if (tiling.split_warps() > 1 &&
        int64_t{4} * traits_.total_words * cells * crew_.threads / tiling.splits_in_warp() >
            kMostWorkspaceBytes)
      return;
    plan_blocks(tiling);
    tiling.preloads = traits_.total_words > 0 && cells <= kMostPreloadingCells;
    tiling.rolls_epilogue = traits_.parallel > 1 && tiling.cuts[tiling.order[1]].cells > 1 &&
                            tiling.cuts[tiling.order[1]].run == 1 &&
                            traits_.finish_cost * cells > kLongEpilogue;
    const int inner = traits_.loop_count() - 1;
    if (inner < traits_.parallel || !traits_.is_plain) return judge(tiling);

    const int64_t extent = traits_.extents[inner];
    const auto affords = [&](int64_t steps) {
      return static_cast<double>(steps * cells) * traits_.step_cost <= kMostUnrolledCost;
    };
    const bool is_exact = tiling.block > 0 && traits_.has_exact_blocks;
    for (int steps = 1;
         steps <= std::min<int64_t>(kMostUnrolledSteps, extent) && (steps == 1 || affords(steps));
         steps *= 2) {
      if (is_exact && steps > 1 && (!traits_.is_fixed[inner] || extent % steps != 0)) break;
      tiling.cuts[inner] = cut(inner, steps);
      judge(tiling);
    }
    // The taps of a window.
    int64_t steps = 1;
    for (int loop = inner; tiling.splits == 1 && tiling.block == 0 && loop >= traits_.parallel; --loop) {
      steps *= traits_.extents[loop];
      if (!traits_.is_fixed[loop] || steps > kMostUnrolledTaps || !affords(steps)) break;
      tiling.cuts[loop] = cut(loop, static_cast<int>(traits_.extents[loop]));
      judge(tiling);
    }
  }

  void try_staging() {
    if (product(traits_.extents, traits_.parallel) < kShortestStagedSum) return;
    Tiling tiling;
    plan_blocks(tiling);
    for (const int across : {8, 16}) {
      for (const int rows : {4, 8}) {
        for (const int columns : {4, 8}) {
          const int depth = rows * columns == 64 && tiling.block == 0 ? 8 : 16;
          tiling.cuts = {{rows, 4}, {columns, 4}, {depth, 1}};
          tiling.staging = {crew_.threads / across, across, depth};
          if (workspace_bytes(Kernel(), tiling, crew_.threads) <= kPortableSharedBytes) judge(tiling);
        }
      }
    }
  }

  void judge(const Tiling& tiling) {
    const Estimate estimate = estimate_tiling(traits_, tiling, crew_);
    const bool is_first = best_time_ == HUGE_VAL;
    if (allowance_for(estimate.cost.registers) > crew_.registers && !is_first) return;
    // In a kernel of many phases, the one with the most registers sets the number of blocks that are
    // resident.
    Cost cost = estimate.cost;
    if (!crew_.is_spread) cost.registers = crew_.registers * 3 / 4;
    const double time = time_of(cost, estimate.blocks * crew_.copies, crew_.threads, crew_.shared_bytes);
    if (time >= best_time_) return;
    best_time_ = time;
    best_ = {tiling, estimate};
  }

  const Traits& traits_;
  const Crew& crew_;
  TileSearch::Result best_;
  double best_time_ = HUGE_VAL;
};

}  // namespace

const TileSearch::Result& TileSearch::best(const Traits& traits, const Crew& crew) {
  // Near enough is the same, so that the search is seldom repeated.
  Crew rough = crew;
  rough.shared_bytes = crew.shared_bytes > kMostSharedBytes / 2 ? kMostSharedBytes : 0;
  if (!crew.is_spread) {
    const auto on_processor = static_cast<uint64_t>(divide_up(crew.copies, kDevice.processors));
    rough.copies =
        kDevice.processors * static_cast<int64_t>(std::min<uint64_t>(std::bit_ceil(on_processor), 8));
  }
  const auto [entry, added] =
      known_.try_emplace(joined(traits.key(), Extents{rough.threads, rough.copies, rough.is_spread,
                                                      rough.shared_bytes, rough.registers}));
  if (added) entry->second = Candidates(traits, rough).release();
  return entry->second;
}

}  // namespace ingot::gpu
