#include "schedule/cpu/vectorize.h"

#include "loops/repairs.h"
#include "loops/tidy.h"
#include "schedule/cpu/byte_dots.h"
#include "schedule/cpu/chain.h"
#include "schedule/cpu/hints.h"
#include "schedule/cpu/lane_costs.h"
#include "schedule/cpu/segments.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kShortestSumOverJoinedRows = 256;
constexpr int64_t kLongestJoinedRow = 32;

class KernelVectorizer {
 public:
  KernelVectorizer(VectorKernel& kernel, Routine& routine, Weights& weights, Packer& packer,
                   const PlanOptions& options, const Strips* strips)
      : kernel_(kernel),
        routine_(routine),
        weights_(weights),
        packer_(packer),
        options_(options),
        strips_(strips) {}

  // Returns the kernels that must run first.
  std::vector<VectorKernel> run() {
    if (kernel_.vector_loop >= 0) return {};
    tidy_loops(kernel_);
    group_bytes(kernel_, routine_, weights_);
    if (kernel_.vector_loop < 0)
      kernel_.vector_loop = LaneCosts(kernel_, routine_, weights_, options_).cheapest().loop;
    if ((!options_.reproducible || kernel_.byte_dots) && kernel_.vector_loop < kernel_.parallel)
      start_from_bias(kernel_, routine_);
    const LaneCosts costs(kernel_, routine_, weights_, options_);
    const int loop = kernel_.vector_loop;
    whole_.loops = kernel_.loops;
    for (Dim& own : whole_.loops) {
      const Dim& extent = own.as_atom()->left;
      if (strips_ && extent.mentions(strips_->start)) own = Dim::index(own.text(), upper_limit(extent));
    }
    std::vector<VectorKernel> copies;
    std::vector<std::pair<int, Strided>> packed;
    for (int expr = 0; expr < std::ssize(kernel_.exprs); ++expr) {
      if (const auto stride = costs.weight_stride(expr, loop))
        weights_.note_vector_stride(*routine_.buffers[kernel_.exprs[expr].buffer].constant, stride->value());
      if (const auto access = costs.packable(expr, loop)) {
        packed.emplace_back(expr, *access);
      } else if (const auto staged = costs.worth_staging(expr, loop)) {
        copies.push_back(stage(kernel_.exprs[expr], *staged));
      } else if (const auto spread = costs.worth_panels(expr, loop)) {
        copies.push_back(stage_in_panels(kernel_.exprs[expr], *spread));
      } else if (const auto rows = costs.spread_rows(expr, loop); rows && is_same_in_all_strips(expr)) {
        copies.push_back(stage(kernel_.exprs[expr], *rows));
      }
    }
    for (const auto& [load, access] : packed)
      packer_.pack_factor(kernel_, routine_, load, access, packed.size() == 1);
    join_short_rows();
    return copies;
  }

 private:
  bool is_same_in_all_strips(int load) const {
    return strips_ && !kernel_.exprs[load].index.mentions(strips_->start) &&
           !strips_->private_buffers.contains(kernel_.exprs[load].buffer);
  }

  // The lines of a small image would each leave a tile half empty. As one loop they do not,
  // and a long sum pays for the division in each address.
  void join_short_rows() {
    if (typical_steps(kernel_) < kShortestSumOverJoinedRows || kernel_.vector_loop < 0 || kernel_.byte_dots)
      return;
    for (int inner = kernel_.parallel - 1; inner > 0; --inner) {
      const auto is_rows = [&](int loop) {
        const Dim& extent = kernel_.extent(loop);
        if (!extent.is_constant())
          return balances_last_tiles(kernel_, loop) && estimate(extent) <= kLongestJoinedRow;
        return kernel_.is_contraction() && loop != kernel_.vector_loop && !repair_in(kernel_) &&
               !kernel_.factor(1).index.mentions(kernel_.name(loop)) &&
               extent.value() <= kLongestJoinedRow / 2 && extent.value() % 4 != 0;
      };
      if (!is_rows(inner) || !is_rows(inner - 1) ||
          kernel_.factor(0).index.mentions(kernel_.name(kernel_.vector_loop)))
        continue;
      join_loops(kernel_, inner - 1);
      kernel_.vector_loop -= kernel_.vector_loop > inner ? 1 : 0;
      return;
    }
  }

  // Makes the load read a copy of so many elements, at that address.
  VectorKernel copy_for(Expr& load, const std::vector<int>& loops, const Dim& elements, const Dim& address) {
    Kernel copy{.parallel = static_cast<int>(loops.size()), .exprs = {load}, .origin = kernel_.origin};
    for (const int loop : loops) copy.loops.push_back(whole_.loops[loop]);
    load.buffer =
        routine_.add_buffer({.kind = Buffer::Kind::Scratch, .bytes = elements * size_of(load.dtype)});
    load.index = address;
    copy.stores = {{load.buffer, address, 0}};
    return {std::move(copy)};
  }

  Dim room_for(const std::vector<int>& loops) const {
    Dim elements = 1;
    for (const int loop : loops) elements *= in_full_chunk(whole_.extent(loop));
    return elements;
  }

  VectorKernel stage(Expr& load, const Strided& access) {
    const std::vector<int> loops = in_reading_order(access, kernel_.vector_loop).loops;
    return copy_for(load, loops, room_for(loops), address_within(whole_, loops));
  }

  VectorKernel stage_in_panels(Expr& load, const Strided& access) {
    const std::vector<int> loops = in_reading_order(access, kernel_.vector_loop).loops;
    std::vector<int> outer;
    std::vector<int> inner;
    for (const int loop : part(loops, 0, loops.size() - 1))
      (loop < kernel_.parallel ? outer : inner).push_back(loop);
    const Dim& column = kernel_.loops[kernel_.vector_loop];
    const Dim panels = ceil_div(room_for({kernel_.vector_loop}), kMachine.lanes);
    // A line more keeps the panels out of each other's cache sets.
    const Dim pitch = (room_for(inner) + 1) * kMachine.lanes;
    VectorKernel copy =
        copy_for(load, loops, room_for(outer) * panels * pitch,
                 (address_within(whole_, outer) * panels + floor_div(column, kMachine.lanes)) * pitch +
                     address_within(whole_, inner) * kMachine.lanes + floor_mod(column, kMachine.lanes));
    copy.vector_loop = copy.parallel - 1;
    return copy;
  }

  VectorKernel& kernel_;
  Routine& routine_;
  Weights& weights_;
  Packer& packer_;
  const PlanOptions& options_;
  const Strips* strips_;  // Whose body it is in.
  Kernel whole_;          // Only its loops, at their longest in any strip.
};

}  // namespace

void vectorize(Routine& routine, Plan& plan, Packer& packer, const PlanOptions& options) {
  std::map<const Steps*, const Strips*> owners;
  for_each_step(routine.steps, [&](const Step& step) {
    if (const auto* strips = std::get_if<Strips>(&step)) owners[&strips->body] = strips;
  });
  std::map<const Step*, std::vector<VectorKernel>> ahead;  // Of the strips whose body starts there.
  for_each_list(routine.steps, [&](Steps& steps, int) {
    const Strips* strips = owners.contains(&steps) ? owners.at(&steps) : nullptr;
    std::map<int, Traffic> traffic = strips ? traffic_in(steps) : std::map<int, Traffic>{};
    std::vector<VectorKernel> hoisted;
    std::map<size_t, Vectors> chosen;  // By place in the list.
    const std::function<void(VectorKernel)> add = [&](VectorKernel kernel) {
      for (VectorKernel& copy :
           KernelVectorizer(kernel, routine, plan.weights, packer, options, strips).run()) {
        // Every strip would make the same copy, as of the keys for some queries.
        const bool is_common = strips && !copy.exprs[0].index.mentions(strips->start) &&
                               traffic[copy.exprs[0].buffer].writers == 0;
        is_common ? hoisted.push_back(std::move(copy)) : add(std::move(copy));
      }
      chosen.emplace(steps.size(), static_cast<Vectors&>(kernel));
      steps.emplace_back(std::move(static_cast<Kernel&>(kernel)));
    };
    for (Step& step : std::exchange(steps, {})) {
      if (const auto* inner = std::get_if<Strips>(&step)) {
        for (VectorKernel& copy : std::exchange(ahead[inner->body.data()], {})) add(std::move(copy));
      }
      auto* kernel = std::get_if<Kernel>(&step);
      kernel ? add({std::move(*kernel)}) : steps.push_back(std::move(step));
    }
    for (auto& [place, vectors] : chosen) plan.vectors[&std::get<Kernel>(steps[place])] = std::move(vectors);
    if (strips) ahead[steps.data()] = std::move(hoisted);
  });
  for_each_kernel(routine.steps, [&](Kernel& plain) {
    VectorKernel kernel = plan.with_vectors(plain);
    packer.store_others(kernel, routine);
    plan.vectors.at(&plain) = static_cast<Vectors&>(kernel);
    plain = std::move(static_cast<Kernel&>(kernel));
  });
  for (const int used : buffers_in(routine.steps)) {
    Buffer& buffer = routine.buffers[used];
    if (buffer.constant) buffer.offset = plan.weights.add(*std::exchange(buffer.constant, std::nullopt));
  }
}

}  // namespace ingot::cpu
