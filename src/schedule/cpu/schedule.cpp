#include "schedule/cpu/schedule.h"

#include "schedule/cpu/sharing.h"
#include "schedule/cpu/tails.h"
#include "support/hash.h"

namespace ingot::cpu {
namespace {

// Kernels that differ only in their constants have them built in, until there are more than this.
constexpr int kMostVariants = 2;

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

std::vector<Nest> nests_for(const VectorKernel& kernel, const Cpu& cpu, bool reproducible) {
  const Tiles plain = choose_tiles(kernel, cpu, reproducible);
  const std::optional<Tiles> tail =
      cpu.has_fma && !reproducible ? tiles_for_tail(kernel, cpu, plain) : std::nullopt;
  if (!tail) return {{kernel, plain}};
  const std::optional<VectorKernel> rest = without_tail(kernel, tail->tail_columns);
  if (!rest) return {{kernel, *tail}};
  return {{*rest, choose_tiles(*rest, cpu, false)}, {kernel, *tail}};
}

// All that a function's code depends on.
struct Wanted {
  SharedStep step;
  const Cpu* cpu;
  bool fetches_next_chunk = false;

  bool operator==(const Wanted& other) const {
    return cpu == other.cpu && fetches_next_chunk == other.fetches_next_chunk &&
           step.has_same_body(other.step);
  }
};

struct WantedHash {
  size_t operator()(const Wanted& wanted) const { return hash_together(wanted.step.hash(), wanted.cpu); }
};

Function make_function(const Wanted& wanted, bool reproducible) {
  const SharedStep& step = wanted.step;
  Function function{.cpu = wanted.cpu,
                    .buffers = step.call.buffers.size() + step.call.numbers.size(),
                    .axes = step.axes,
                    .fetches_next_chunk = wanted.fetches_next_chunk};
  const VectorKernel* kernel = step.kernel();
  if (!kernel) {
    function.body = std::get<loops::Selection>(step.body);
    return function;
  }
  function.has_checks = kernel->has_checks();
  // Rescaling has work that is the same for all rows of a column.
  function.hoists_invariants =
      std::ranges::any_of(kernel->exprs, [](const Expr& expr) { return expr.is(ScalarOp::MulAddHigh); });
  if (std::optional<AmxNest> nest = wanted.cpu->has_amx ? amx_nest(*kernel) : std::nullopt) {
    function.body = std::move(*nest);
  } else {
    function.body = nests_for(*kernel, *wanted.cpu, reproducible);
  }
  return function;
}

class Scheduler {
 public:
  Scheduler(const Plan& plan, const ScheduleOptions& options)
      : plan_(plan),
        schedule_{.target = with_useful_variants(plan, options),
                  .reproducible = options.reproducible,
                  .next_chunk = plan_next_chunk(plan)} {}

  Schedule run() {
    for (const Cpu* cpu : schedule_.target.cpus) {
      auto& calls = schedule_.calls.emplace_back();
      for (const Routine* routine : plan_.routines()) {
        const bool fetches = schedule_.next_chunk && routine == plan_.full_chunks();
        for_each_step(routine->steps, [&](const Step& step) {
          if (lists_in(step).empty()) calls.emplace(&step, call_for(share(step, plan_), cpu, fetches));
        });
      }
    }
    return std::move(schedule_);
  }

 private:
  Call call_for(SharedStep step, const Cpu* level, bool fetches) {
    const Cpu* cpu = without_unused_features(level, step.kernel());
    fetches &= step.kernel() && step.kernel()->is_contraction();
    Wanted wanted{std::move(step), cpu, fetches};
    if (wanted.step.kernel() && !functions_.contains(wanted)) {
      Wanted general{without_numbers(wanted.step), cpu};
      if (++variants_[general] > kMostVariants) wanted.step = std::move(general.step);
    }
    const auto [known, added] = functions_.try_emplace(wanted, schedule_.functions.size());
    if (added) schedule_.functions.push_back(make_function(wanted, schedule_.reproducible));
    wanted.step.call.function = known->second;
    return std::move(wanted.step.call);
  }

  const Plan& plan_;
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
