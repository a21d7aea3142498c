// Every kernel that is not staged. Each thread loads what its tile needs from wherever that lies:
//
//     for each round, for the thread's tile:
//       totals = 0
//       for its share of the reduction, a few steps at a time: load both factors in vectors, multiply and add
//       join the totals of the threads that share the tile
//       add the bias, apply the activation, store
#include "codegen/gpu/thread_tile.h"
#include "codegen/gpu/totals.h"
#include "loops/repairs.h"

namespace ingot::codegen {
namespace {

class ThreadNest {
 public:
  ThreadNest(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling)
      : frame_(frame),
        kernel_(kernel),
        tiling_(tiling),
        tile_(frame, kernel, tiling),
        totals_(frame.builder, kernel, tiling) {}

  void emit() {
    const Dim wanted = gpu::threads_for(kernel_, tiling_);
    frame_.for_each_round(wanted, tiling_.first_thread, [&](const Dim& thread) {
      // Lanes that exchange their totals must all be there, and so must warps.
      const Dim last_to_stay = tiling_.splits == 1 ? wanted : ceil_div(wanted, gpu::kWarp) * gpu::kWarp;
      frame_.when(frame_.all_hold({tiling_.split_warps() > 1 ? 0 : last_to_stay - 1 - thread}), [&] {
        tiling_.splits == 1
            ? emit_alone(frame_.bound(thread, wanted))
            : emit_shared(frame_.bound(thread, thread.most() + Dim(thread.most() < INT64_MAX)));
      });
    });
  }

 private:
  // Returns the number of tiles.
  Dim set_lines(Dim number) {
    Shape places(kernel_.parallel);
    Dim all = 1;
    const auto take_digit = [&](const Dim& radix) {
      const Dim higher = floor_div(number, radix);
      const Dim digit = frame_.bound(number - higher * radix, radix);
      number = frame_.bound(higher, std::min(higher.most(), INT64_MAX - 1) + 1);
      all *= radix;
      return digit;
    };
    for (const int loop : tiling_.order)
      places[loop] =
          take_digit(loop == tiling_.order[0] && tiling_.across > 0 ? tiling_.across : tiles_along(loop));
    if (tiling_.across > 0)
      places[tiling_.order[0]] +=
          take_digit(floor_div(tiles_along(tiling_.order[0]), tiling_.across)) * tiling_.across;
    for (const int loop : tiling_.order) {
      const auto [cells, run] = tiling_.cuts[loop];
      const Dim tiles = tiles_along(loop);
      Shape runs;
      for (int i = 0; i < cells / run; ++i)
        runs.push_back(tiles.is_constant() ? places[loop] + tiles * i : places[loop] * (cells / run) + i);
      tile_.set_line(loop, CellLine::of_runs(frame_, runs, run, kernel_.extent(loop)));
    }
    return all;
  }

  Dim tiles_along(int loop) const { return gpu::tiles_along(kernel_, tiling_, loop); }
  Shape first_slacks() const { return tile_.slacks(ThreadTile::Cell(kernel_.loops.size())); }

  void emit_alone(const Dim& number) {
    set_lines(number);
    frame_.when(frame_.all_hold(first_slacks()), [&] {
      if (kernel_.mode != loops::Kernel::Mode::Plain)
        return static_cast<void>(reduce(kernel_.parallel, totals_.start()));
      if (!kernel_.reduction) return tile_.finish({});
      if (tiling_.preloads) tile_.preload();
      tile_.finish(
          reduce_if(needs_product(), [&](const Vecs& start) { return reduce(kernel_.parallel, start); }));
    });
  }

  void emit_shared(const Dim& thread) {
    const int between = tiling_.between;
    const Dim split = frame_.bound(floor_mod(floor_div(thread, between), tiling_.splits), tiling_.splits);
    const Dim number =
        floor_div(thread, int64_t{between} * tiling_.splits) * between + floor_mod(thread, between);
    const Dim tiles = set_lines(number);
    const Vec has_tile = frame_.all_hold(joined(first_slacks(), Shape{tiles - 1 - number}));
    if (tiling_.preloads) tile_.preload();
    Vecs totals = reduce_if(has_tile, [&](const Vecs& start) { return reduce_share(split, start); });
    for (int lanes = 1; lanes < tiling_.splits_in_warp(); lanes *= 2) {
      for (Vec& total : totals) total = totals_.combine(total, from_other_lane(total, lanes * between));
    }
    const int warps = tiling_.split_warps();
    const int64_t in_block = frame_.threads / tiling_.splits;
    const auto place = [&](size_t cell, const Dim& warp) {
      return frame_.address(
          frame_.workspace, totals[0].dtype,
          (warp + warps * static_cast<int64_t>(cell)) * in_block + floor_mod(number, in_block));
    };
    if (warps > 1) {
      barrier(frame_.builder);
      frame_.when(frame_.all_hold({-floor_mod(split, tiling_.splits_in_warp())}), [&] {
        for (size_t cell = 0; cell < totals.size(); ++cell)
          frame_.builder.store(place(cell, floor_div(split, tiling_.splits_in_warp())), totals[cell]);
      });
      barrier(frame_.builder);
    }
    frame_.when(has_tile & frame_.all_hold({-split}), [&] {
      for (int warp = 1; warp < warps; ++warp) {
        for (size_t cell = 0; cell < totals.size(); ++cell)
          totals[cell] =
              totals_.combine(totals[cell], frame_.builder.load(place(cell, warp), totals[cell].dtype));
      }
      tile_.finish(totals);
    });
  }

  Vec needs_product() {
    const loops::Expr* repair = loops::repair_in(kernel_);
    Vec needed = frame_.builder.integer(repair ? 0 : 1, DType::Bool);
    for (const Vec& is_sound :
         repair ? tile_.values(repair->operands[0], tile_.cells(kernel_.parallel)) : Vecs{})
      needed = needed | ~is_sound;
    return needed;
  }

  Vecs reduce_if(const Vec& condition, const std::function<Vecs(const Vecs&)>& body) {
    const auto all = [&] {
      Vecs totals;
      tile_.scope([&] {
        tile_.compute_invariants();
        totals = totals_.finish(body(totals_.start()));
      });
      return totals;
    };
    return frame_.unless_else(condition, all, totals_.identities());
  }

  // Runs `body` with the cells from `first` on as the line of a loop.
  Vecs with_line(int loop, const Dim& first, int cells, const std::function<Vecs()>& body) {
    Vecs next;
    tile_.scope([&] {
      tile_.set_line(loop, CellLine::from(first, cells));
      next = body();
    });
    return next;
  }

  Vecs reduce(int loop, Vecs carried) {
    if (loop == kernel_.loop_count()) return take_steps(carried);
    const Dim extent = max(kernel_.extent(loop), 0);
    const auto stretch = [&](const Dim& start, const Dim& trips, int cells) {
      carried = frame_.dims.loop(trips, carried, [&](const Dim& trip, const Vecs& now) {
        return with_line(loop, start + trip * cells, cells, [&] { return reduce(loop + 1, now); });
      });
    };
    const int cells = tiling_.cuts[loop].cells;
    const Dim left = floor_mod(extent, cells);
    stretch(0, floor_div(extent, cells), cells);
    if (left != 0)
      left.is_constant() ? stretch(extent - left, 1, static_cast<int>(left.value()))
                         : stretch(extent - left, left, 1);
    return carried;
  }

  // The threads of a tile take its trips in turn, counted through all the loops of the reduction.
  Vecs reduce_share(const Dim& split, Vecs carried) {
    const int inner = kernel_.loop_count() - 1;
    const auto stretch = [&](const Dim& start, const Dim& inner_trips, int cells, const Dim& turn) {
      Dim trips = inner_trips;
      for (int loop = kernel_.parallel; loop < inner; ++loop) trips *= max(kernel_.extent(loop), 0);
      const Dim own = exact_div(trips, tiling_.splits).value_or(ceil_div(trips - turn, tiling_.splits));
      carried = frame_.dims.loop(own, carried, [&](const Dim& trip, const Vecs& now) {
        Dim number = trip * tiling_.splits + turn;
        const auto take_digit = [&](const Dim& radix, bool is_last) {
          const Dim digit = is_last ? number : frame_.bound(floor_mod(number, radix), radix);
          number = floor_div(number, radix);
          return digit;
        };
        return with_line(
            inner, start + take_digit(inner_trips, inner == kernel_.parallel) * cells, cells, [&] {
              for (int loop = inner - 1; loop >= kernel_.parallel; --loop)
                tile_.set_line(loop,
                               CellLine::from(take_digit(kernel_.extent(loop), loop == kernel_.parallel), 1));
              return take_steps(now);
            });
      });
    };
    const Dim extent = max(kernel_.extent(inner), 0);
    const int cells = tiling_.cuts[inner].cells;
    const Dim left = floor_mod(extent, cells);
    stretch(0, floor_div(extent, cells), cells, split);
    // The last threads have had the fewest trips.
    if (left != 0) stretch(extent - left, left, 1, tiling_.splits - 1 - split);
    return carried;
  }

  Vecs take_steps(Vecs carried) {
    const ThreadTile::Cells all = tile_.cells(kernel_.loop_count());
    if (!kernel_.reduction) return tile_.store(all, {}), carried;
    const size_t cells = tiling_.cell_count();
    const size_t steps = all.size() / cells;
    carried = totals_.make_room(carried, static_cast<int>(steps));
    const bool multiplies = kernel_.is_contraction();
    // The assembler moves loads ahead as far as registers allow, but seldom back.
    const size_t at_once = steps == 1 ? 1
                                      : std::min<size_t>(tile_.line(kernel_.loop_count() - 1).places.size(),
                                                         gpu::kWidestAccess / 4);
    for (size_t first = 0; first < steps; first += at_once) {
      ThreadTile::Cells some;
      for (size_t step = first; step < std::min(first + at_once, steps); ++step) {
        for (size_t cell = 0; cell < cells; ++cell) some.push_back(all[cell * steps + step]);
      }
      const Vecs terms =
          tile_.values(multiplies ? kernel_.term().operands[0] : kernel_.reduction->term, some);
      const Vecs factors = multiplies ? tile_.values(kernel_.term().operands[1], some) : Vecs{};
      for (size_t i = 0; i < some.size(); ++i) {
        Vec& total = carried[i % cells];
        total =
            multiplies ? totals_.add_product(terms[i], factors[i], total) : totals_.combine(total, terms[i]);
      }
    }
    if (kernel_.mode == loops::Kernel::Mode::Running) tile_.store(all, carried);
    return carried;
  }

  const BlockFrame& frame_;
  const loops::Kernel& kernel_;
  const gpu::Tiling& tiling_;
  ThreadTile tile_;
  ThreadTotals totals_;
};

}  // namespace

void emit_thread_nest(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling) {
  ThreadNest(frame, kernel, tiling).emit();
}

}  // namespace ingot::codegen
