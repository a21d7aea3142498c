#include "schedule/gpu/tiling.h"

namespace ingot::gpu {

int Tiling::cell_count() const {
  int cells = 1;
  for (const int loop : order) cells *= cuts[loop].cells;
  return cells;
}

int Tiling::tile_length(int loop) const {
  const auto from_end = std::ssize(cuts) - loop;
  return cuts[loop].cells * (!staging        ? 1
                             : from_end == 3 ? staging->threads_down
                             : from_end == 2 ? staging->threads_across
                                             : 1);
}

// The four more keep the steps that a thread copies out of each other's banks.
int Tiling::staged_pitch(int side) const { return tile_length(static_cast<int>(cuts.size()) - 3 + side) + 4; }

int64_t most_trees_of_output(const loops::PackedTrees& packed) {
  const Tensor& firsts = packed.tables[loops::PackedTrees::kFirstTrees];
  int64_t most = 0;
  for (int64_t i = 1; i < firsts.size(); ++i)
    most = std::max(most, firsts.integer(i) - firsts.integer(i - 1));
  return most;
}

Dim room_for(const Dim& size) {
  return upper_limit(size).substitute([](const Atom& variable) {
    const bool has_limit = variable.kind == Atom::Kind::Axis && variable.left != 0;
    return has_limit ? std::optional(variable.left) : std::nullopt;
  });
}

Dim tiles_along(const Kernel& kernel, const Tiling& tiling, int loop) {
  return ceil_div(max(room_for(kernel.extent(loop)), 0), tiling.tile_length(loop));
}

Dim threads_for(const Step& step, const Tiling& tiling) {
  if (const auto* top = std::get_if<loops::Selection>(&step))
    return max(room_for(top->rows), 0) * max(top->length, 0);
  if (const auto* walk = std::get_if<loops::Walk>(&step)) {
    const Trees& trees = *walk->packed->trees;
    return max(room_for(walk->rows), 0) * trees.outputs() * pieces_of_leaf(trees) * tiling.splits;
  }
  const auto& kernel = std::get<Kernel>(step);
  Dim tiles = 1;
  for (int loop = 0; loop < kernel.parallel; ++loop) tiles *= tiles_along(kernel, tiling, loop);
  if (tiling.staging) return tiles * tiling.staging->threads_down * tiling.staging->threads_across;
  return ceil_div(tiles, tiling.between) * tiling.between * tiling.splits;
}

int64_t workspace_bytes(const Step& step, const Tiling& tiling, int threads) {
  if (tiling.staging)
    return int64_t{2} * tiling.staging->depth * (tiling.staged_pitch(0) + tiling.staged_pitch(1)) * 4;
  if (tiling.split_warps() == 1) return 0;
  const int64_t totals = int64_t{threads} / tiling.splits_in_warp() * tiling.cell_count();
  return totals * size_of(std::get<Kernel>(step).term().dtype);
}

}  // namespace ingot::gpu
