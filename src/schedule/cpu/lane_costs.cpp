#include "schedule/cpu/lane_costs.h"

#include <cmath>

#include "loops/repairs.h"

namespace ingot::cpu {
namespace {

// A register tile then reuses only one of the two factors.
constexpr double kPenaltyIfBothAreVectors = 1.3;
// Vectors of activations are neither aligned nor in reading order, as packed weights are.
constexpr double kPenaltyIfWeightsAreBroadcast = 1.3;
// Its addresses then take a product at each step, and more registers than there are.
constexpr double kPenaltyIfStepIsOpen = 1.1;
constexpr double kPenaltyIfStepsAreFar = 1.1;
constexpr int64_t kFewestFarSteps = 128;
constexpr double kPenaltyIfMaybeShort = 1.5;
// Zeros are skipped only in a sum over one loop.
constexpr double kPenaltyIfZerosCount = 2;
// How many times a register tile reuses an operand that does not depend on one of its loops.
constexpr int64_t kTileReuse = 4;
constexpr double kFewestRowsForPanels = 16;
constexpr int64_t kSmallWeightBytes = 2048;

int64_t vectors_for(int64_t elements) { return (elements + kMachine.lanes - 1) / kMachine.lanes; }

bool divides_a_loop(const Dim& address, const Kernel& kernel) {
  return std::ranges::any_of(kernel.loops,
                             [&](const Dim& loop) { return !address.coefficient_of(loop.text()); });
}

}  // namespace

LaneCosts::LaneCosts(const Kernel& kernel, const Routine& routine, const Weights& weights,
                     const PlanOptions& options)
    : kernel_(kernel),
      routine_(routine),
      weights_(weights),
      options_(options),
      dependences_(kernel.dependences()),
      inside_(kernel.inside_reduction()),
      is_contraction_(kernel.is_contraction()),
      is_repair_(repair_in(kernel) != nullptr) {
  for (int loop = 0; loop < kernel.loop_count(); ++loop)
    extents_.push_back(std::max<int64_t>(estimate(kernel.extent(loop)), 1));
}

LaneCosts::Choice LaneCosts::cheapest() const {
  Choice best{-1, cost_with(-1)};
  for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
    const double cost = is_allowed(loop) ? cost_with(loop) : HUGE_VAL;
    if (cost <= best.cost) best = {loop, cost};
  }
  best.is_natural = is_natural(best.loop);
  return best;
}

bool LaneCosts::is_allowed(int loop) const {
  if (loop >= kernel_.parallel) {
    const bool order_matters = is_float(kernel_.term().dtype);
    return kernel_.mode == Kernel::Mode::Plain && !(options_.reproducible && order_matters);
  }
  // Lanes must store to different addresses.
  return std::ranges::all_of(kernel_.stores, [&](const Kernel::Store& store) {
    return store.buffer == kOpenBuffer || (store.address.mentions(kernel_.name(loop)) &&
                                           !has(kernel_.lookup_loops(store.address, dependences_), loop));
  });
}

bool LaneCosts::is_natural(int loop) const {
  if (loop < 0 || loop >= kernel_.parallel ||
      4 * extents_[loop] < 3 * kMachine.lanes * vectors_for(extents_[loop]))
    return false;
  for (int i = 0; i < std::ssize(kernel_.exprs); ++i) {
    if (kernel_.exprs[i].kind != Expr::Kind::Load || packable(i, loop)) continue;
    if (is_scattered(kernel_.exprs[i].index, loop) || broadcasts_weights(i, loop) || steps_by_open_size(i))
      return false;
  }
  return std::ranges::none_of(kernel_.stores,
                              [&](const auto& store) { return store_cost(store.address, loop) > 1; });
}

double LaneCosts::positions(LoopSet loops, int vector_loop) const {
  double count = 1;
  for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
    if (has(loops, loop))
      count *= static_cast<double>(loop == vector_loop ? vectors_for(extents_[loop]) : extents_[loop]);
  }
  return count;
}

bool LaneCosts::is_scattered(const Dim& address, int loop) const {
  if (loop < 0) return false;
  const std::optional<Dim> stride = address.coefficient_of(kernel_.name(loop));
  return has(kernel_.lookup_loops(address, dependences_), loop) || (stride != Dim(0) && stride != Dim(1));
}

// Whether most vectors would straddle two cache lines.
bool LaneCosts::is_misaligned(const Dim& address, int loop) const {
  if (loop < 0 || extents_[loop] <= kMachine.lanes / 2 || !address.mentions(kernel_.name(loop))) return false;
  return std::ranges::any_of(address.terms(), [&](const Dim::Term& term) {
    return term.coefficient % kMachine.lanes != 0 && !Dim(term).mentions(kernel_.name(loop));
  });
}

double LaneCosts::store_cost(const Dim& address, int loop) const {
  if (is_scattered(address, loop))
    return kMachine.instructions.scattered_lane *
           static_cast<double>(std::min(extents_[loop], kMachine.lanes));
  return is_misaligned(address, loop) ? kMachine.instructions.misaligned_vector : 1;
}

double LaneCosts::load_cost(const Dim& address, int loop, bool in_blocks) const {
  const double each_lane = store_cost(address, loop);
  if (!is_scattered(address, loop) || has(kernel_.lookup_loops(address, dependences_), loop))
    return each_lane;
  const std::optional<Dim> stride = address.coefficient_of(kernel_.name(loop));
  if (stride && stride->is_constant() && std::abs(stride->value()) <= kMachine.widest_shuffled_stride)
    return std::min(each_lane, 2.0 * static_cast<double>(std::abs(stride->value())));
  return in_blocks && transposing_loop(kernel_, address, loop) >= 0
             ? std::min(each_lane, kMachine.instructions.transposed_load)
             : each_lane;
}

std::optional<Strided> LaneCosts::packable(int expr, int loop) const {
  if (!is_factor(expr) || !constant_of(expr) || !has(dependences_[expr], loop)) return std::nullopt;
  std::optional<Strided> access = as_strided(kernel_, kernel_.exprs[expr].index);
  return access && access->is_static(kernel_) ? access : std::nullopt;
}

std::optional<Strided> LaneCosts::worth_staging(int expr, int loop) const {
  if (is_repair_ || !is_factor(expr) || !is_scattered(kernel_.exprs[expr].index, loop) ||
      positions(~dependences_[expr], -1) <= 1) {
    return std::nullopt;
  }
  return as_strided(kernel_, kernel_.exprs[expr].index);
}

std::optional<Strided> LaneCosts::worth_panels(int expr, int loop) const {
  if (is_repair_ || !is_factor(expr) || constant_of(expr) || loop < 0 || loop >= kernel_.parallel ||
      !has(dependences_[expr], loop) || kernel_.exprs[expr].dtype != DType::F32 ||
      positions(kernel_.parallel_loops() & ~dependences_[expr], -1) < kFewestRowsForPanels)
    return std::nullopt;
  std::optional<Strided> access = as_strided(kernel_, kernel_.exprs[expr].index);
  const int step = kernel_.loop_count() - 1;
  const std::optional<Dim> stride = kernel_.exprs[expr].index.coefficient_of(kernel_.name(step));
  if (!access || !stride || step < kernel_.parallel) return std::nullopt;
  const int64_t bytes = std::abs(estimate(*stride)) * size_of(DType::F32);
  // Where the steps are very far apart, an open axis counts as long. The copy costs little if it is not.
  const int64_t steps = bytes >= kMachine.page / 4 ? kernel_.extent(step).most() : extents_[step];
  const bool is_spread = bytes > 2 * kMachine.cache_line &&
                         std::min(bytes, kMachine.page) * steps > kMachine.near_pages * kMachine.page;
  return is_spread ? access : std::nullopt;
}

std::optional<Strided> LaneCosts::spread_rows(int expr, int loop) const {
  if (is_repair_ || !is_factor(expr) || constant_of(expr) || has(dependences_[expr], loop))
    return std::nullopt;
  std::optional<Strided> access = as_strided(kernel_, kernel_.exprs[expr].index);
  if (!access || access->loops.size() != 2 || access->strides[1] != 1) return std::nullopt;
  const int64_t pitch = estimate(access->strides[0]);
  const int64_t bytes = std::min(pitch * size_of(kernel_.exprs[expr].dtype), kMachine.page);
  return pitch >= 4 * extents_[access->loops[1]] &&
                 bytes * kernel_.extent(access->loops[0]).most() > kMachine.near_pages * kMachine.page
             ? access
             : std::nullopt;
}

std::optional<Dim> LaneCosts::weight_stride(int expr, int loop) const {
  if (!is_factor(expr) || !constant_of(expr) || constant_of(expr)->bytes() <= kSmallWeightBytes)
    return std::nullopt;
  return packable(expr, loop) ? kernel_.exprs[expr].index.coefficient_of(kernel_.name(loop)) : Dim(0);
}

// The chunk of many rows is planned first, in a way that a lone row can follow, so that weights are stored
// once.
bool LaneCosts::stores_weights_again(int expr, int loop) const {
  const std::optional<Dim> stride = weight_stride(expr, loop);
  if (!stride) return false;
  const bool across_rows = loop < 0 || kernel_.extent(loop).mentions(loops::kChunkRows);
  return (*stride == 0 && across_rows) || weights_.would_duplicate(*constant_of(expr), stride->value());
}

bool LaneCosts::steps_by_open_size(int expr) const {
  if (!is_factor(expr) || is_repair_ || kernel_.parallel == kernel_.loop_count()) return false;
  const std::optional<Dim> stride =
      kernel_.exprs[expr].index.coefficient_of(kernel_.name(kernel_.loop_count() - 1));
  return stride && !in_full_chunk(*stride).is_constant();
}

// Each step of a long sum then takes a cache line for the few numbers that a tile broadcasts.
bool LaneCosts::broadcasts_from_far_apart(int expr, int loop) const {
  const int step = kernel_.loop_count() - 1;
  if (!is_factor(expr) || is_repair_ || constant_of(expr) || step < kernel_.parallel || loop < 0 ||
      has(dependences_[expr], loop) || extents_[step] < kFewestFarSteps)
    return false;
  const std::optional<Dim> stride = kernel_.exprs[expr].index.coefficient_of(kernel_.name(step));
  return stride && std::abs(estimate(*stride)) * size_of(kernel_.exprs[expr].dtype) > 2 * kMachine.cache_line;
}

double LaneCosts::cost_with(int loop) const {
  const double steps = positions(is_repair_ ? kernel_.parallel_loops() : ~LoopSet{0}, loop);
  const double results =
      kernel_.mode == Kernel::Mode::Running ? steps : positions(kernel_.parallel_loops(), loop);
  const int epilogue_loop = loop < kernel_.parallel ? loop : -1;
  double cost = loop >= kernel_.parallel ? results * kMachine.instructions.horizontal_sum : 0;
  for (const Kernel::Store& store : kernel_.stores)
    cost += results * store_cost(store.address, epilogue_loop);
  double penalty =
      kernel_.sparse && kernel_.parallel == 1 && kernel_.loop_count() > 2 ? kPenaltyIfZerosCount : 1;
  if (is_contraction_ && std::ranges::all_of(kernel_.term().operands,
                                             [&](int factor) { return has(dependences_[factor], loop); }))
    penalty *= kPenaltyIfBothAreVectors;
  if (loop >= 0 && may_be_shorter_than(kernel_.extent(loop), kMachine.lanes * 3 / 4))
    penalty *= kPenaltyIfMaybeShort;
  for (int i = 0; i < std::ssize(kernel_.exprs); ++i) {
    const Expr& expr = kernel_.exprs[i];
    if (expr.kind == Expr::Kind::Apply) cost += (inside_[i] ? steps : results) * info_of(expr.op).cost;
    if (expr.kind != Expr::Kind::Load) continue;
    const bool staged = !packable(i, loop) && worth_staging(i, loop);
    const double each =
        load_cost(expr.index, inside_[i] ? loop : epilogue_loop, staged || !kernel_.reduction);
    const double reuse =
        std::min<double>(positions(kernel_.parallel_loops() & ~dependences_[i], loop), kTileReuse);
    if (staged) cost += positions(dependences_[i], loop) * (each + 1);
    cost += (inside_[i] ? steps : results) / reuse * (staged || packable(i, loop) ? 1 : each);
    if (divides_a_loop(expr.index, kernel_))
      cost += (inside_[i] ? steps : results) * kMachine.instructions.dividing_address;
    if (steps_by_open_size(i)) penalty *= kPenaltyIfStepIsOpen;
    if (broadcasts_from_far_apart(i, loop)) penalty *= kPenaltyIfStepsAreFar;
    if (stores_weights_again(i, loop)) penalty *= 4;
    if (loop >= 0 && broadcasts_weights(i, loop)) penalty *= kPenaltyIfWeightsAreBroadcast;
  }
  return cost * penalty;
}

}  // namespace ingot::cpu
