#include "schedule/cpu/threads.h"

#include "loops/repairs.h"
#include "schedule/arena.h"
#include "schedule/cpu/chain.h"
#include "schedule/cpu/tile_search.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kWorkOfFarByte = 2;

// For one position of all loops.
int64_t innermost_work(const VectorKernel& kernel) {
  const int64_t lanes = kernel.vector_loop < 0 ? kMachine.lanes : 1;
  if (kernel.is_contraction()) return lanes * (kernel.byte_dots ? 2 : 1);
  const std::vector<bool> all(kernel.exprs.size(), true);
  return lanes * (2 + cost_of(kernel, kernel.reduction ? kernel.inside_reduction() : all));
}

Dim work_of(const VectorKernel& kernel) {
  Dim results = 1;
  Dim steps = 1;
  Dim weights = kernel.is_contraction() && kernel.has_panels() && !repair_in(kernel)
                    ? size_of(kernel.factor(1).dtype)
                    : 0;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    (loop < kernel.parallel ? results : steps) *= kernel.extent(loop);
    if (weights != 0 && kernel.factor(1).index.mentions(kernel.name(loop))) weights *= kernel.extent(loop);
  }
  weights *= kernel.far_weights || weights.least() > kMachine.resident_bytes() ? kWorkOfFarByte : 0;
  const int epilogue = kernel.reduction ? 2 + cost_of(kernel, kernel.in_epilogue()) : 0;
  return results * (steps * (repair_in(kernel) ? 0 : innermost_work(kernel)) + epilogue) + weights;
}

bool has_independent_positions(const Kernel& kernel) {
  const auto looks_up = [&](const Kernel::Store& store) { return kernel.looks_up(store.address); };
  return kernel.parallel > 0 && kernel.mode != Kernel::Mode::Update && !kernel.has_checks() &&
         std::ranges::none_of(kernel.stores, looks_up);
}

class ThreadPlanner {
 public:
  ThreadPlanner(const Plan& plan, int64_t least_task_work) : plan_(plan), threading_{least_task_work} {}

  Threading run() {
    threading_.first_bytes = aligned_size(plan_.scratch_bytes, kMachine.cache_line);
    for (const Routine* routine : plan_.routines()) {
      std::set<const Step*> inside_strips;
      for_each_step(routine->steps, [&](const Step& step) {
        if (const auto* kernel = std::get_if<Kernel>(&step)) {
          const Dim work = has_independent_positions(*kernel) ? work_of(plan_.with_vectors(*kernel)) : 0;
          if (is_worth_sharing(work)) add(step, work);
        } else if (const auto* strips = std::get_if<Strips>(&step)) {
          for (const Step& inner : strips->body) inside_strips.insert(&inner);
          if (!inside_strips.contains(&step)) share_strips(step, *routine);
        }
      });
    }
    return std::move(threading_);
  }

 private:
  bool is_worth_sharing(const Dim& work) const { return work.most() >= 2 * threading_.least_task_work; }

  void add(const Step& step, const Dim& work) {
    threading_.work.emplace(&step, work);
    const Dim greatest = in_terms_of_axes(work);
    Shape& all = threading_.greatest_works;
    if (std::ranges::count(all, greatest) == 0) all.push_back(greatest);
  }

  Dim in_terms_of_axes(const Dim& work) const {
    return upper_limit(work).substitute([&](const Atom& axis) -> std::optional<Dim> {
      if (axis.text != loops::kChunkRows) return std::nullopt;
      return min(plan_.chunking->axis, plan_.chunking->rows);
    });
  }

  Dim work_in_any_strip(const Kernel& kernel, const Strips& strips) const {
    const Dim work = work_of(plan_.with_vectors(kernel));
    return work.mentions(strips.start) ? upper_limit(work) : work;
  }

  Dim work_in(const Strips& strips) const {
    Dim work;
    for (const Step& step : strips.body) {
      const auto* inner = std::get_if<Strips>(&step);
      work += inner ? work_in(*inner) : work_in_any_strip(std::get<Kernel>(step), strips);
    }
    return work * strips.count();
  }

  void share_strips(const Step& step, const Routine& routine) {
    SharedStrips shared{{&std::get<Strips>(step)}};
    while (const auto* inner = std::get_if<Strips>(&shared.levels.back()->body.back()))
      shared.levels.push_back(inner);
    const Dim work = work_in(*shared.levels[0]);
    if (!is_worth_sharing(work)) return;
    const std::optional<std::set<int>> own = own_buffers(shared, routine);
    if (!own) return;
    Dim bytes;
    for (const int buffer : *own) {
      shared.own_offsets[buffer] = bytes;
      bytes += aligned_size(upper_limit(routine.buffers[buffer].bytes), kMachine.cache_line);
    }
    threading_.own_bytes = max(threading_.own_bytes, bytes);
    threading_.strips.emplace(&step, std::move(shared));
    add(step, work);
  }

  // Those that several strips write in the same place. Nothing if that, or a check, ties the strips together.
  static std::optional<std::set<int>> own_buffers(const SharedStrips& shared, const Routine& routine) {
    std::set<int> own;
    bool is_tied = false;
    for_each_step(shared.levels[0]->body, [&](const Step& step) {
      const auto* kernel = std::get_if<Kernel>(&step);
      if (!kernel) return;
      is_tied |= kernel->has_checks();
      for (const Kernel::Store& store : kernel->stores) {
        const auto moves = [&](const Strips* level) { return store.address.mentions(level->start); };
        if (!std::ranges::all_of(shared.levels, moves)) own.insert(store.buffer);
      }
    });
    const std::map<int, Traffic> inside = traffic_in(shared.levels[0]->body);
    const std::map<int, Traffic> all = traffic_in(routine.steps);
    for (const int buffer : own)
      is_tied |= routine.buffers[buffer].kind != Buffer::Kind::Scratch ||
                 inside.at(buffer).users < all.at(buffer).users;
    return is_tied ? std::nullopt : std::optional(own);
  }

  const Plan& plan_;
  Threading threading_;
};

}  // namespace

Threading plan_threads(const Plan& plan, int64_t least_task_work) {
  return ThreadPlanner(plan, least_task_work).run();
}

// A shared loop costs a few instructions each time that it starts.
int loops_to_share(const VectorKernel& kernel, const Tiles& tiles, int64_t least_task_work) {
  auto work = static_cast<double>(innermost_work(kernel));
  for (int loop = 0; loop < kernel.loop_count(); ++loop)
    work *= static_cast<double>(std::max<int64_t>(kernel.extent(loop).most(), 1));
  int64_t sure_tiles = 1;
  int depth = 0;
  while (depth < kernel.parallel && sure_tiles < kMostTasks &&
         (depth == 0 || 8 * work >= static_cast<double>(least_task_work))) {
    const int loop = tiles.order[depth++];
    const Dim count =
        ceil_div(kernel.extent(loop), tiles.unroll[loop] * (loop == kernel.vector_loop ? tiles.lanes : 1));
    sure_tiles *= std::clamp<int64_t>(count.least(), 1, kMostTasks);
    work /= static_cast<double>(std::max<int64_t>(count.most(), 1));
  }
  return depth;
}

}  // namespace ingot::cpu
