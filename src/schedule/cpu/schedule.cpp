#include "schedule/cpu/schedule.h"

#include "schedule/cpu/sharing.h"
#include "schedule/cpu/tails.h"
#include "support/hash.h"

namespace ingot::cpu {
namespace {

// Kernels that differ only in their constants have them built in, until there are more than this.
constexpr int kMostVariants = 2;
// In a level with more functions than this, so many kernels that differ only in their sizes share one.
constexpr size_t kMostSizedFunctions = 256;
constexpr int kFewestSharingSizes = 3;

Target with_useful_variants(const Plan& plan, const ScheduleOptions& options) {
  if (!plan.any_kernel(&Kernel::byte_dots)) return options.target;
  const Target target = with_byte_dots(options.target);
  const auto suits_amx = [&](const Kernel& kernel) {
    return amx_nest(plan.with_vectors(kernel)).has_value();
  };
  return !options.avoids_amx && plan.any_kernel(suits_amx) ? with_amx(target) : target;
}

const Cpu* without_unused_features(const Cpu* cpu, const VectorKernel* kernel) {
  const bool uses_feature = kernel && (cpu->has_amx ? amx_nest(*kernel).has_value() : kernel->byte_dots);
  return !cpu->variant_of || uses_feature ? cpu : without_unused_features(cpu->variant_of, kernel);
}

std::vector<Nest> nests_for(const VectorKernel& kernel, const Cpu& cpu, bool reproducible,
                            const Variant& variant, const Tiles& plain) {
  const std::optional<Tiles> tail =
      cpu.has_fma && !reproducible ? tiles_for_tail(kernel, cpu, plain) : std::nullopt;
  if (!tail) return {{kernel, plain}};
  const std::optional<VectorKernel> rest = without_tail(kernel, tail->tail_columns);
  if (!rest) return {{kernel, *tail}};
  return {{*rest, choose_tiles(*rest, cpu, false, variant)}, {kernel, *tail}};
}

// All that a function's code depends on.
struct Wanted {
  SharedStep step;
  const Cpu* cpu;
  bool fetches_next_chunk = false;
  bool is_shared = false;

  bool operator==(const Wanted& other) const {
    return cpu == other.cpu && fetches_next_chunk == other.fetches_next_chunk &&
           is_shared == other.is_shared && step.has_same_body(other.step);
  }
};

struct WantedHash {
  size_t operator()(const Wanted& wanted) const { return hash_together(wanted.step.hash(), wanted.cpu); }
};

// Code for run-time sizes is a little slower, so it is kept for models that would take long to compile.
void share_between_sizes(std::vector<Wanted>& all) {
  std::unordered_map<Wanted, bool, WantedHash> seen;
  for (const Wanted& wanted : all) seen.emplace(wanted, false);
  if (seen.size() <= kMostSizedFunctions) return;
  std::vector<std::optional<Wanted>> general(all.size());
  std::unordered_map<Wanted, int, WantedHash> members;
  for (size_t i = 0; i < all.size(); ++i) {
    const Cpu& cpu = *all[i].cpu;
    const int lanes = cpu.has_masks ? 1 : cpu.vector_bytes / size_of(DType::F32);
    std::optional<SharedStep> step = all[i].step.kernel() ? without_sizes(all[i].step, lanes) : std::nullopt;
    if (!step) continue;
    const Wanted& shared = general[i].emplace(Wanted{std::move(*step), &cpu, false, all[i].is_shared});
    if (!std::exchange(seen.at(all[i]), true)) ++members[shared];
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (const std::optional<Wanted>& shared = general[i];
        shared && members.at(*shared) >= kFewestSharingSizes)
      all[i] = *shared;
  }
}

Function make_function(const Wanted& wanted, const ScheduleOptions& options) {
  const SharedStep& step = wanted.step;
  Function function{.cpu = wanted.cpu,
                    .buffers = step.call.buffers.size() + step.call.numbers.size(),
                    .axes = step.axes,
                    .fetches_next_chunk = wanted.fetches_next_chunk,
                    .is_shared = wanted.is_shared};
  const VectorKernel* kernel = step.kernel();
  if (const auto* top = std::get_if<loops::Selection>(&step.body)) function.body = *top;
  if (const auto* forest = std::get_if<ForestNest>(&step.body)) function.body = *forest;
  if (!kernel) return function;
  function.has_checks = kernel->has_checks();
  // Rescaling has work that is the same for all rows of a column.
  function.hoists_invariants =
      std::ranges::any_of(kernel->exprs, [](const Expr& expr) { return expr.is(ScalarOp::MulAddHigh); });
  if (std::optional<AmxNest> nest = wanted.cpu->has_amx ? amx_nest(*kernel) : std::nullopt) {
    nest->is_shared = wanted.is_shared;
    function.body = std::move(*nest);
  } else {
    function.sparse_rows = sparse_rows(*kernel, *wanted.cpu);
    if (function.sparse_rows) function.sparse_rows->is_shared = wanted.is_shared;
    const bool in_order = options.reproducible || function.sparse_rows;
    const Variant variant = options.tuning.variant_for(*kernel, *wanted.cpu, in_order);
    const Tiles plain = choose_tiles(*kernel, *wanted.cpu, in_order, variant);
    function.tuning_key = tuning_key(*kernel, *wanted.cpu);
    function.tuning_label = tuning_label(*kernel, plain);
    std::vector<Nest> nests = nests_for(*kernel, *wanted.cpu, in_order, variant, plain);
    for (Nest& nest : nests)
      nest.tiles.shared_loops =
          wanted.is_shared ? loops_to_share(nest.kernel, nest.tiles, options.least_task_work) : 0;
    function.body = std::move(nests);
  }
  return function;
}

class Scheduler {
 public:
  Scheduler(const Plan& plan, const ScheduleOptions& options)
      : plan_(plan),
        options_(options),
        schedule_{.target = with_useful_variants(plan, options),
                  .reproducible = options.reproducible,
                  .next_chunk = plan_next_chunk(plan),
                  .threading = plan_threads(plan, options.least_task_work)} {}

  Schedule run() {
    std::vector<std::pair<const Step*, Wanted>> steps;
    for (const Routine* routine : plan_.routines()) {
      const bool fetches = schedule_.next_chunk && routine == plan_.full_chunks();
      for_each_step(routine->steps, [&](const Step& step) {
        if (!needs_function(step)) return;
        const auto* kernel = std::get_if<Kernel>(&step);
        steps.emplace_back(&step,
                           Wanted{share(step, plan_), nullptr, fetches && kernel && kernel->is_contraction(),
                                  schedule_.threading.work.contains(&step)});
      });
    }
    for (const Cpu* level : schedule_.target.cpus) {
      std::vector<Wanted> wanted;
      for (const auto& [step, own] : steps)
        wanted.emplace_back(own).cpu = without_unused_features(level, own.step.kernel());
      share_between_sizes(wanted);
      auto& calls = schedule_.calls.emplace_back();
      for (size_t i = 0; i < steps.size(); ++i) calls.emplace(steps[i].first, call_for(std::move(wanted[i])));
    }
    return std::move(schedule_);
  }

 private:
  Call call_for(Wanted wanted) {
    if (wanted.step.kernel() && !functions_.contains(wanted)) {
      Wanted general{without_numbers(wanted.step), wanted.cpu, false, wanted.is_shared};
      if (++variants_[general] > kMostVariants) wanted.step = std::move(general.step);
    }
    const auto [known, added] = functions_.try_emplace(wanted, schedule_.functions.size());
    if (added) schedule_.functions.push_back(make_function(wanted, options_));
    wanted.step.call.function = known->second;
    return std::move(wanted.step.call);
  }

  const Plan& plan_;
  const ScheduleOptions& options_;
  Schedule schedule_;
  std::unordered_map<Wanted, int, WantedHash> functions_;
  std::unordered_map<Wanted, int, WantedHash>
      variants_;  // How many differ from this only in their constants.
};

}  // namespace

Schedule make_schedule(const Plan& plan, const ScheduleOptions& options) {
  return Scheduler(plan, options).run();
}

}  // namespace ingot::cpu
