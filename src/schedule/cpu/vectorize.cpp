#include "schedule/cpu/vectorize.h"

#include "loops/tidy.h"
#include "schedule/cpu/byte_dots.h"
#include "schedule/cpu/hints.h"
#include "schedule/cpu/lane_costs.h"

namespace ingot::cpu {
namespace {

class KernelVectorizer {
 public:
  KernelVectorizer(VectorKernel& kernel, Routine& routine, Weights& weights, const PlanOptions& options)
      : kernel_(kernel), routine_(routine), weights_(weights), options_(options) {}

  // Returns the kernels that must run first.
  std::vector<Kernel> run() {
    tidy_loops(kernel_);
    group_bytes(kernel_, routine_, weights_);
    if (kernel_.vector_loop < 0)
      kernel_.vector_loop = LaneCosts(kernel_, routine_, weights_, options_).cheapest().loop;
    if ((!options_.reproducible || kernel_.byte_dots) && kernel_.vector_loop < kernel_.parallel)
      start_from_bias(kernel_, routine_);
    const LaneCosts costs(kernel_, routine_, weights_, options_);
    const int loop = kernel_.vector_loop;
    std::vector<Kernel> copies;
    for (int expr = 0; expr < std::ssize(kernel_.exprs); ++expr) {
      if (const auto stride = costs.weight_stride(expr, loop))
        weights_.note_vector_stride(*routine_.buffers[kernel_.exprs[expr].buffer].constant, stride->value());
      if (const auto access = costs.packable(expr, loop)) {
        pack(expr, *access);
      } else if (const auto staged = costs.worth_staging(expr, loop)) {
        copies.push_back(stage(kernel_.exprs[expr], *staged));
      }
    }
    return copies;
  }

 private:
  // The loops of an access with the vector loop last.
  Strided in_reading_order(const Strided& access) const {
    Strided ordered{.start = access.start};
    for (const bool last : {false, true}) {
      for (size_t i = 0; i < access.loops.size(); ++i) {
        if ((access.loops[i] == kernel_.vector_loop) != last) continue;
        ordered.loops.push_back(access.loops[i]);
        ordered.strides.push_back(access.strides[i]);
      }
    }
    return ordered;
  }

  Dim address_within(const std::vector<int>& loops, Dim address = 0) const {
    for (const int loop : loops) address = address * kernel_.extent(loop) + kernel_.loops[loop];
    return address;
  }

  // Weights go in panels one cache line wide, each holding its whole reduction: every vector width reads them
  // in order, and a tile of any width is a few such streams.
  void pack(int expr, const Strided& access) {
    Expr& load = kernel_.exprs[expr];
    const Strided order = in_reading_order(access);
    Extents shape;
    for (const int loop : order.loops) shape.push_back(kernel_.extent(loop).value());
    const Tensor view =
        routine_.buffers[load.buffer].constant->view(shape, extents_of(order.strides), order.start.value());
    const int64_t width =
        std::min<int64_t>(std::bit_ceil<uint64_t>(shape.back()),
                          std::max(kMachine.cache_line / size_of(load.dtype), kMachine.lanes));
    const std::vector<int> others = part(order.loops, 0, order.loops.size() - 1);
    const auto outer =
        static_cast<int>(std::ranges::count_if(others, [&](int loop) { return loop < kernel_.parallel; }));

    const bool padded =
        kernel_.vector_loop < kernel_.parallel && weights_.affords_padding(view, outer, width);
    load.buffer = routine_.add_buffer(
        {.kind = Buffer::Kind::Weights,
         .offset = padded ? weights_.add_panels(view, outer, width) : weights_.add(view)});
    load.index = address_within(order.loops);
    if (!padded) return;
    kernel_.padded_loads.push_back(expr);
    const Dim& column = kernel_.loops[kernel_.vector_loop];
    const Dim panel =
        address_within(part(others, 0, outer)) * ceil_div(shape.back(), width) + floor_div(column, width);
    load.index = panel * Weights::panel_pitch(view, outer, width) +
                 address_within(part(others, outer)) * width + floor_mod(column, width);
  }

  Kernel stage(Expr& load, const Strided& access) {
    const std::vector<int> loops = in_reading_order(access).loops;
    Kernel copy{.parallel = static_cast<int>(loops.size()), .exprs = {load}, .origin = kernel_.origin};
    Dim elements = 1;
    for (const int loop : loops) {
      copy.loops.push_back(kernel_.loops[loop]);
      elements *= in_full_chunk(kernel_.extent(loop));
    }
    load.buffer =
        routine_.add_buffer({.kind = Buffer::Kind::Scratch, .bytes = elements * size_of(load.dtype)});
    load.index = address_within(loops);
    copy.stores = {{load.buffer, load.index, 0}};
    return copy;
  }

  VectorKernel& kernel_;
  Routine& routine_;
  Weights& weights_;
  const PlanOptions& options_;
};

}  // namespace

void vectorize(Routine& routine, Plan& plan, const PlanOptions& options) {
  for_each_list(routine.steps, [&](Steps& steps, int) {
    std::map<size_t, Vectors> chosen;  // By place in the list.
    const std::function<void(Kernel)> add = [&](Kernel plain) {
      VectorKernel kernel{std::move(plain)};
      for (Kernel& copy : KernelVectorizer(kernel, routine, plan.weights, options).run())
        add(std::move(copy));
      chosen.emplace(steps.size(), static_cast<Vectors&>(kernel));
      steps.emplace_back(std::move(static_cast<Kernel&>(kernel)));
    };
    for (Step& step : std::exchange(steps, {})) {
      auto* kernel = std::get_if<Kernel>(&step);
      kernel ? add(std::move(*kernel)) : steps.push_back(std::move(step));
    }
    for (auto& [place, vectors] : chosen) plan.vectors[&std::get<Kernel>(steps[place])] = std::move(vectors);
  });
  for (const int used : buffers_in(routine.steps)) {
    Buffer& buffer = routine.buffers[used];
    if (buffer.constant) buffer.offset = plan.weights.add(*std::exchange(buffer.constant, std::nullopt));
  }
}

}  // namespace ingot::cpu
