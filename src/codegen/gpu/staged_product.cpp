// A large product or convolution. A block's threads copy a few steps of both factors to shared memory, which
// turns any strides and windows into rows, and fetch the next steps while they multiply these.
#include "codegen/gpu/thread_tile.h"
#include "codegen/gpu/totals.h"
#include "codegen/gpu/vectors.h"

namespace ingot::codegen {
namespace {

class StagedProduct {
 public:
  StagedProduct(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling)
      : frame_(frame),
        kernel_(kernel),
        tiling_(tiling),
        depth_(tiling.staging->depth),
        tile_(frame, kernel, tiling),
        totals_(frame.builder, kernel, tiling) {}

  void emit() {
    const Dim wanted = gpu::threads_for(kernel_, tiling_);
    frame_.for_each_round(wanted, 0, [&](const Dim& thread) {
      thread_ = frame_.thread();
      Dim block = floor_div(thread, frame_.threads);
      Shape slacks{floor_div(wanted, frame_.threads) - 1 - block};
      Shape starts(kernel_.parallel);
      for (const int loop : tiling_.order) {
        const Dim tiles = gpu::tiles_along(kernel_, tiling_, loop);
        starts[loop] = frame_.bound(floor_mod(block, tiles), tiles) * tiling_.tile_length(loop);
        block = floor_div(block, tiles);
        slacks.push_back(kernel_.extent(loop) - 1 - starts[loop]);
        if (loop < loop_of(0)) tile_.set_line(loop, CellLine::from(starts[loop], 1));
      }
      starts_ = {starts[loop_of(0)], starts[loop_of(1)]};
      frame_.when(frame_.all_hold(slacks), [&] { emit_tile(); });
    });
  }

 private:
  static constexpr int kRun = 4;

  // A thread's share of the copy of one factor.
  struct Share {
    Shape across, steps;  // Within the block's tile, and in runs along the one that is contiguous.
    bool runs_along_sum;
    Dim slack;  // Negative in a thread that has none.
  };

  int loop_of(int side) const { return kernel_.parallel - 2 + side; }
  int sum_loop() const { return kernel_.parallel; }
  int cells(int side) const { return tiling_.cuts[loop_of(side)].cells; }

  int64_t stride_along(int side, int loop) const {
    const Dim run = Dim::index("#run", floor_div(kernel_.extent(loop), kRun) + 1) * kRun;
    const auto at = [&](const Dim& place) {
      return kernel_.factor(side).index.substitute({{kernel_.name(loop), place}});
    };
    return std::abs(estimate(at(run + 1) - at(run)));
  }

  Share share_of(int side) const {
    Share share{.runs_along_sum = stride_along(side, sum_loop()) <= stride_along(side, loop_of(side))};
    const int length = tiling_.tile_length(loop_of(side));
    const int runs = (share.runs_along_sum ? depth_ : length) / kRun;
    const int lines = share.runs_along_sum ? length : depth_;
    const int at_once = std::min(lines, frame_.threads / runs);
    const Dim line = frame_.bound(floor_mod(floor_div(thread_, runs), at_once), at_once);
    Shape others;
    for (int first = 0; first < lines; first += at_once) others.push_back(line + first);
    share.steps = {frame_.bound(floor_mod(thread_, runs), runs)};
    share.across = others;
    if (!share.runs_along_sum) std::swap(share.steps, share.across);
    share.slack = int64_t{runs} * lines - 1 - thread_;
    return share;
  }

  // What lies past the end of the sum is 0.
  Vecs fetch(int side, const Share& share, const Dim& trip) {
    Vecs fetched;
    tile_.scope([&] {
      const auto set_line = [&](int loop, const Dim& start, Shape places, int run) {
        for (Dim& place : places) place += floor_div(start, run);
        tile_.set_line(loop, CellLine::of_runs(frame_, places, run, kernel_.extent(loop)));
      };
      set_line(loop_of(side), starts_[side], share.across, share.runs_along_sum ? 1 : kRun);
      set_line(sum_loop(), trip * depth_, share.steps, share.runs_along_sum ? kRun : 1);
      const ThreadTile::Cells all = tile_.cells(kernel_.loop_count());
      fetched = tile_.values(kernel_.factor_load(side), all);
      for (size_t i = 0; i < all.size(); ++i) {
        const Vec is_within = frame_.all_hold({tile_.line(sum_loop()).slack[all[i].back()]});
        if (!known_constant(is_within)) fetched[i] = select(is_within, fetched[i], 0.0);
      }
    });
    return fetched;
  }

  Dim staged_address(int side, const Dim& half, const Dim& step, const Dim& across) const {
    const int64_t first = tiling_.staged_pitch(0);
    return half * depth_ * (first + tiling_.staged_pitch(1)) + side * depth_ * first +
           step * tiling_.staged_pitch(side) + across;
  }

  void put(int side, const Share& share, const Dim& half, const Vecs& fetched) const {
    const auto places = [&](const Shape& list, bool has_runs) {
      return has_runs ? CellLine::from(list[0] * kRun, kRun).places : list;
    };
    Shape addresses;
    for (const Dim& across : places(share.across, !share.runs_along_sum)) {
      for (const Dim& step : places(share.steps, share.runs_along_sum))
        addresses.push_back(staged_address(side, half, step, across));
    }
    frame_.when(frame_.all_hold({share.slack}), [&] {
      store_elements(frame_, frame_.workspace, fetched, addresses, std::vector<Shape>(addresses.size()));
    });
  }

  // A warp is 4 threads down and 8 across, so that it reads few different vectors.
  Shape own_runs(int side) const {
    const auto [down, across, depth] = *tiling_.staging;
    const Dim warp = floor_div(thread_, gpu::kWarp);
    const Dim place = side == 0 ? floor_mod(floor_div(thread_, 8), 4) + floor_div(warp, across / 8) * 4
                                : floor_mod(thread_, 8) + floor_mod(warp, across / 8) * 8;
    const int threads = side == 0 ? down : across;
    const Dim own = frame_.bound(place, threads);
    Shape runs;
    for (int run = 0; run < cells(side) / kRun; ++run) runs.push_back(own + int64_t{run} * threads);
    return runs;
  }

  Vecs multiply(const std::array<Shape, 2>& runs, const Dim& half, Vecs carried) const {
    carried = totals_.make_room(carried, depth_);
    for (int step = 0; step < depth_; ++step) {
      std::array<Vecs, 2> factors;
      for (const int side : {0, 1}) {
        Shape addresses;
        for (const Dim& run : runs[side])
          addresses =
              joined(addresses, CellLine::from(staged_address(side, half, step, run * kRun), kRun).places);
        factors[side] = load_elements(frame_, frame_.workspace, DType::F32, addresses);
      }
      size_t cell = 0;
      for (const Vec& a : factors[0]) {
        for (const Vec& b : factors[1]) carried[cell] = totals_.add_product(a, b, carried[cell]), ++cell;
      }
    }
    return carried;
  }

  void emit_tile() {
    const std::array shares{share_of(0), share_of(1)};
    const std::array runs{own_runs(0), own_runs(1)};
    const Dim trips = ceil_div(max(kernel_.extent(sum_loop()), 0), depth_);
    frame_.when(frame_.all_hold({trips - 1}), [&] {
      const std::array fetched{fetch(0, shares[0], 0), fetch(1, shares[1], 0)};
      for (const int side : {0, 1}) put(side, shares[side], 0, fetched[side]);
    });
    barrier(frame_.builder);
    const Vecs carried = frame_.dims.loop(trips, totals_.start(), [&](const Dim& trip, const Vecs& now) {
      const Dim next = frame_.bound(min(trip + 1, trips - 1), trips);
      const Dim half = frame_.bound(floor_mod(trip, 2), 2);
      const std::array fetched{fetch(0, shares[0], next), fetch(1, shares[1], next)};
      Vecs after = multiply(runs, half, now);
      for (const int side : {0, 1}) put(side, shares[side], 1 - half, fetched[side]);
      barrier(frame_.builder);
      return after;
    });
    frame_.dims.fenced([&] {
      for (const int side : {0, 1}) {
        Shape places = own_runs(side);
        for (Dim& place : places) place += floor_div(starts_[side], kRun);
        tile_.set_line(loop_of(side), CellLine::of_runs(frame_, places, kRun, kernel_.extent(loop_of(side))));
      }
      tile_.finish(totals_.finish(carried));
    });
  }

  const BlockFrame& frame_;
  const loops::Kernel& kernel_;
  const gpu::Tiling& tiling_;
  int depth_;
  ThreadTile tile_;
  ThreadTotals totals_;
  Dim thread_;                 // Within the block.
  std::array<Dim, 2> starts_;  // Of the block's rows and columns.
};

}  // namespace

void emit_staged_product(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling) {
  StagedProduct(frame, kernel, tiling).emit();
}

}  // namespace ingot::codegen
