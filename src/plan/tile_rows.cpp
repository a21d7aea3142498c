// More rows share each call of a kernel and each pass over the weights. Fewer keep their activations in
// cache.
#include "plan/tile_rows.h"

#include <cmath>

#include "plan/arena.h"
#include "plan/lane_costs.h"
#include "plan/repairs.h"

namespace ingot::plan {
namespace {

constexpr int64_t kMostTileRows = 64;
constexpr double kMostScratchBytes = 8 << 20;

// In cycles.
constexpr double kCostOfCall = 60;
constexpr double kCostOfNearLine = 2;  // From the second-level cache.
constexpr double kCostOfFarLine = 7;

// A kernel that uses each weight for this many positions of one row needs no more rows to hide their loading.
constexpr double kEnoughReuse = 12;
// A tile must gain this share of the time over a smaller one, which keeps scratch small.
constexpr double kLeastShareGained = 0.01;

struct RowCosts {
  double arithmetic = 0;
  double calls = 0;
  double exposed_lines = 0;  // Of weights, whose loading no arithmetic hides.
};

void add_costs(const Kernel& kernel, const Routine& routine, double calls, RowCosts& costs) {
  const bool repairs = repair_in(kernel) != nullptr;
  double positions = 1;
  for (int loop = 0; loop < (repairs ? kernel.parallel : kernel.loop_count()); ++loop)
    positions *= static_cast<double>(estimate(kernel.extent(loop)));
  double instructions = 0;
  for (const Expr& expr : kernel.exprs)
    instructions += expr.kind == Expr::Kind::Apply ? info_of(expr.op).cost : 0;
  for (int side = 0; side < 2 && kernel.is_contraction() && !repairs; ++side) {
    const std::optional<Tensor>& weights = routine.buffers[kernel.factor(side).buffer].constant;
    if (weights && positions < kEnoughReuse * static_cast<double>(weights->size()))
      costs.exposed_lines += calls * static_cast<double>(weights->bytes()) / kCacheLine;
  }
  costs.arithmetic += calls * positions / kLanes * (kernel.is_contraction() ? 1 : instructions) / 2;
  costs.calls += calls;
}

}  // namespace

int64_t choose_tile_rows(Routine single) {
  assign_scratch(single);
  RowCosts costs;
  for_each_list(single.steps, [&](const Steps& steps, int depth) {
    for (const Step& step : steps) {
      if (const auto* kernel = std::get_if<Kernel>(&step))
        add_costs(*kernel, single, typical_calls(depth), costs);
    }
  });
  double weight_bytes = 0;
  double stored_bytes = 0;
  for (const Buffer& buffer : single.buffers)
    weight_bytes += buffer.constant ? static_cast<double>(buffer.constant->bytes()) : 0;
  for (const int buffer : buffers_in(single.steps))
    stored_bytes += static_cast<double>(estimate(single.buffers[buffer].bytes));
  const auto scratch = static_cast<double>(estimate(single.scratch_bytes));

  const auto cycles_per_row = [&](double rows) {
    const bool all_near = weight_bytes + rows * scratch <= kNearCacheBytes;
    const double shared =
        costs.calls * kCostOfCall + costs.exposed_lines * kCostOfNearLine +
        (all_near ? 0 : std::min(weight_bytes / kCacheLine, costs.exposed_lines) * kCostOfFarLine);
    const double spilled = std::clamp(2 * rows * scratch / kNearCacheBytes - 1, 0.0, 1.0);
    return costs.arithmetic + shared / rows + spilled * 2 * stored_bytes / kCacheLine * kCostOfFarLine;
  };
  int64_t best = 1;
  for (int64_t rows = 4; rows <= kMostTileRows && static_cast<double>(rows) * scratch <= kMostScratchBytes;
       rows *= 2) {
    if (cycles_per_row(static_cast<double>(rows)) <
        cycles_per_row(static_cast<double>(best)) * (1 - kLeastShareGained))
      best = rows;
  }
  return best;
}

}  // namespace ingot::plan
