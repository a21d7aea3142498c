// More rows share each call of a kernel and each pass over the weights. Fewer keep their activations in
// cache.
#include "schedule/cpu/chunk_rows.h"

#include <cmath>

#include "loops/repairs.h"
#include "schedule/cpu/arena.h"
#include "schedule/cpu/forest_masks.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMostChunkRows = 64;
constexpr double kMostScratchBytes = 8 << 20;

// A kernel that uses each weight for this many positions of one row needs no more rows to hide their loading.
constexpr double kEnoughReuse = 12;
// A chunk must gain this share of the time over a smaller one, which keeps scratch small.
constexpr double kLeastShareGained = 0.01;

struct RowCosts {
  double arithmetic = 0;
  double calls = 0;
  double given_bytes = 0;    // Of factors that are like weights, but known only at run time.
  double exposed_lines = 0;  // Of weights, whose loading no arithmetic hides.
};

// Of the weights that a factor reads, or of a matrix that the caller gives for all rows. Otherwise 0.
double shared_elements(const Kernel& kernel, int side, const Routine& routine) {
  const Expr& factor = kernel.factor(side);
  const Buffer& buffer = routine.buffers[factor.buffer];
  if (buffer.constant) return static_cast<double>(buffer.constant->size());
  if (buffer.kind == Buffer::Kind::Scratch || factor.index.mentions(loops::kFirstRow)) return 0;
  double elements = 1;
  for (int loop = 0; loop < kernel.loop_count(); ++loop)
    elements *=
        factor.index.mentions(kernel.name(loop)) ? static_cast<double>(estimate(kernel.extent(loop))) : 1;
  return elements;
}

void add_costs(const Kernel& kernel, const Routine& routine, double calls, RowCosts& costs) {
  const bool repairs = repair_in(kernel) != nullptr;
  double positions = 1;
  for (int loop = 0; loop < (repairs ? kernel.parallel : kernel.loop_count()); ++loop)
    positions *= static_cast<double>(estimate(kernel.extent(loop)));
  double instructions = 0;
  for (const Expr& expr : kernel.exprs)
    instructions += expr.kind == Expr::Kind::Apply ? info_of(expr.op).cost : 0;
  for (int side = 0; side < 2 && kernel.is_contraction() && !repairs; ++side) {
    const double elements = shared_elements(kernel, side, routine);
    const double bytes = elements * size_of(kernel.factor(side).dtype);
    if (positions < kEnoughReuse * elements) costs.exposed_lines += calls * bytes / kMachine.cache_line;
    costs.given_bytes += routine.buffers[kernel.factor(side).buffer].constant ? 0 : bytes;
  }
  costs.arithmetic += calls * positions / kMachine.lanes * (kernel.is_contraction() ? 1 : instructions) /
                      kMachine.arithmetic_per_cycle;
  costs.calls += calls;
}

int64_t typical_chunk_rows(Routine single) {
  const auto scratch = static_cast<double>(estimate(assign_scratch(single)));
  RowCosts costs;
  for_each_list(single.steps, [&](const Steps& steps, int depth) {
    for (const Step& step : steps) {
      if (const auto* kernel = std::get_if<Kernel>(&step))
        add_costs(*kernel, single, loops::typical_calls(depth), costs);
    }
  });
  double weight_bytes = costs.given_bytes;
  double stored_bytes = 0;
  for (const Buffer& buffer : single.buffers)
    weight_bytes += buffer.constant ? static_cast<double>(buffer.constant->bytes()) : 0;
  for (const int buffer : buffers_in(single.steps))
    stored_bytes += static_cast<double>(estimate(single.buffers[buffer].bytes));

  const auto cycles_per_row = [&](double rows) {
    const bool all_near = weight_bytes + rows * scratch <= kMachine.near_bytes();
    const double shared =
        costs.calls * kMachine.cycles.call + costs.exposed_lines * kMachine.cycles.near_line +
        (all_near
             ? 0
             : std::min(weight_bytes / kMachine.cache_line, costs.exposed_lines) * kMachine.cycles.far_line);
    const double spilled = std::clamp(2 * rows * scratch / kMachine.near_bytes() - 1, 0.0, 1.0);
    return costs.arithmetic + shared / rows +
           spilled * 2 * stored_bytes / kMachine.cache_line * kMachine.cycles.far_line;
  };
  int64_t best = 1;
  for (int64_t rows = 4; rows <= kMostChunkRows && static_cast<double>(rows) * scratch <= kMostScratchBytes;
       rows *= 2) {
    if (cycles_per_row(static_cast<double>(rows)) <
        cycles_per_row(static_cast<double>(best)) * (1 - kLeastShareGained))
      best = rows;
  }
  return best;
}

// The generated header must be able to work it out.
bool is_plain_formula(const Dim& size) {
  return std::ranges::all_of(size.terms(), [](const Dim::Term& term) {
    return std::ranges::all_of(term.factors, [](const AtomRef& atom) {
      return atom->is_variable() ||
             ((atom->kind == Atom::Kind::Quotient || atom->kind == Atom::Kind::Minimum) &&
              is_plain_formula(atom->left) && is_plain_formula(atom->right));
    });
  });
}

// How often one row uses the weights that are too many to stay near, as a sentence does once for each token.
std::optional<Dim> uses_of_far_weights(const Routine& single) {
  std::vector<std::pair<Dim, int64_t>> bytes_by_uses;
  for (const Step& step : single.steps) {
    const auto* kernel = std::get_if<Kernel>(&step);
    if (!kernel || !kernel->is_contraction() || repair_in(*kernel)) continue;
    const std::optional<Tensor>& weights = single.buffers[kernel->factor(1).buffer].constant;
    if (!weights) continue;
    const Dim uses = rows_of_product(*kernel);
    auto found = std::ranges::find(bytes_by_uses, uses, &std::pair<Dim, int64_t>::first);
    if (found == bytes_by_uses.end()) found = bytes_by_uses.emplace(found, uses, 0);
    found->second += weights->bytes();
  }
  const auto most = std::ranges::max_element(bytes_by_uses, {}, &std::pair<Dim, int64_t>::second);
  return most != bytes_by_uses.end() && most->second > 4 * kMachine.near_bytes() ? std::optional(most->first)
                                                                                 : std::nullopt;
}

}  // namespace

Dim choose_chunk_rows(Routine single) {
  bool has_forest = false;
  for_each_step(single.steps,
                [&](const Step& step) { has_forest |= std::holds_alternative<loops::Walk>(step); });
  if (has_forest) {
    const auto scratch = static_cast<double>(estimate(assign_scratch(single)));
    return std::clamp<int64_t>(std::llround(kMostScratchBytes / (scratch + 1)), 1, ForestMasks::kRows);
  }
  const std::optional<Dim> uses = uses_of_far_weights(single);
  if (uses && may_be_shorter_than(*uses, kMostChunkRows / 2) && is_plain_formula(*uses))
    return max(floor_div(kMostChunkRows, max(*uses, 1)), 1);
  return typical_chunk_rows(std::move(single));
}

}  // namespace ingot::cpu
