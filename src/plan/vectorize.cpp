#include "plan/vectorize.h"

#include "plan/byte_dots.h"
#include "plan/loops.h"

namespace ingot::plan {
namespace {

// The choice is made once for all CPUs, so that they can share the weights. It is costed for the widest.
constexpr int64_t kLanes = 16;
constexpr double kCostPerScatteredLane = 1.5;
constexpr double kCostOfHorizontalSum = 10;
// With lanes along the reduction both factors are vectors, and seldom aligned.
constexpr double kPenaltyAlongReduction = 1.3;
constexpr double kPenaltyIfMaybeShort = 1.5;
// How many times a register tile reuses an operand that does not depend on one of its loops.
constexpr int64_t kTileReuse = 4;
constexpr int64_t kSmallWeightBytes = 2048;

class KernelVectorizer {
 public:
  KernelVectorizer(Kernel& kernel, Routine& routine, Weights& weights, const PlanOptions& options)
      : kernel_(kernel), routine_(routine), weights_(weights), options_(options) {
    tidy_loops(kernel_);
    group_bytes(kernel_, routine, weights);
    dependences_ = kernel_.dependences();
    inside_ = kernel_.reduction ? kernel_.needed_for(kernel_.reduction->term)
                                : std::vector<bool>(kernel_.exprs.size());
    for (int loop = 0; loop < kernel_.loop_count(); ++loop)
      extents_.push_back(std::max<int64_t>(estimate(kernel_.extent(loop)), 1));
  }

  // Returns the kernels that must run first.
  std::vector<Kernel> run() {
    double least = cost_with(-1);
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      const double cost = is_allowed(loop) ? cost_with(loop) : HUGE_VAL;
      if (cost > least) continue;
      least = cost;
      kernel_.vector_loop = loop;
    }
    std::vector<Kernel> copies;
    for (int expr = 0; expr < std::ssize(kernel_.exprs); ++expr) {
      if (const auto stride = weight_stride(expr, kernel_.vector_loop))
        weights_.note_vector_stride(*constant_of(expr), stride->value());
      if (const auto access = packable(expr, kernel_.vector_loop)) {
        pack(kernel_.exprs[expr], *access);
      } else if (const auto staged = worth_staging(expr, kernel_.vector_loop)) {
        copies.push_back(stage(kernel_.exprs[expr], *staged));
      }
    }
    return copies;
  }

 private:
  bool is_allowed(int loop) const {
    if (loop >= kernel_.parallel)
      return kernel_.mode == Kernel::Mode::Plain && !(options_.reproducible && order_matters());
    // Lanes must store to different addresses.
    return kernel_.address.mentions(kernel_.name(loop)) &&
           !has(kernel_.lookup_loops(kernel_.address, dependences_), loop);
  }

  bool order_matters() const { return is_float(kernel_.exprs[kernel_.reduction->term].dtype); }

  double positions(LoopSet loops, int vector_loop) const {
    double count = 1;
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      if (has(loops, loop))
        count *= static_cast<double>(loop == vector_loop ? (extents_[loop] + kLanes - 1) / kLanes
                                                         : extents_[loop]);
    }
    return count;
  }

  bool is_scattered(const Dim& address, int loop) const {
    if (loop < 0) return false;
    const std::optional<Dim> stride = address.coefficient_of(kernel_.name(loop));
    return has(kernel_.lookup_loops(address, dependences_), loop) || (stride != Dim(0) && stride != Dim(1));
  }

  double access_cost(const Dim& address, int loop) const {
    return is_scattered(address, loop)
               ? kCostPerScatteredLane * static_cast<double>(std::min(extents_[loop], kLanes))
               : 1;
  }

  bool is_factor(int expr) const {
    return inside_[expr] && kernel_.exprs[expr].kind == Expr::Kind::Load && kernel_.is_contraction();
  }
  const std::optional<Tensor>& constant_of(int expr) const {
    return routine_.buffers[kernel_.exprs[expr].buffer].constant;
  }

  std::optional<Strided> packable(int expr, int loop) const {
    if (!is_factor(expr) || !constant_of(expr) || !has(dependences_[expr], loop)) return std::nullopt;
    std::optional<Strided> access = as_strided(kernel_, kernel_.exprs[expr].index);
    return access && access->is_static(kernel_) ? access : std::nullopt;
  }

  std::optional<Strided> worth_staging(int expr, int loop) const {
    if (!is_factor(expr) || !is_scattered(kernel_.exprs[expr].index, loop) ||
        positions(~dependences_[expr], -1) <= kTileReuse) {
      return std::nullopt;
    }
    return as_strided(kernel_, kernel_.exprs[expr].index);
  }

  // How a vector along the loop steps through a factor's weights, if they are large. This decides their
  // layout.
  std::optional<Dim> weight_stride(int expr, int loop) const {
    if (!is_factor(expr) || !constant_of(expr) || constant_of(expr)->bytes() <= kSmallWeightBytes)
      return std::nullopt;
    return packable(expr, loop) ? kernel_.exprs[expr].index.coefficient_of(kernel_.name(loop)) : Dim(0);
  }

  // The tile of many rows is planned first, in a way that a lone row can follow, so that weights are stored
  // once.
  bool stores_weights_again(int expr, int loop) const {
    const std::optional<Dim> stride = weight_stride(expr, loop);
    if (!stride) return false;
    const bool across_rows = loop < 0 || kernel_.extent(loop).mentions(kTileRows);
    return (*stride == 0 && across_rows) || weights_.would_duplicate(*constant_of(expr), stride->value());
  }

  double cost_with(int loop) const {
    const double steps = positions(~LoopSet{0}, loop);
    const double results =
        kernel_.mode == Kernel::Mode::Running ? steps : positions(kernel_.parallel_loops(), loop);
    const int epilogue_loop = loop < kernel_.parallel ? loop : -1;
    double cost = results * (access_cost(kernel_.address, epilogue_loop) +
                             (loop >= kernel_.parallel ? kCostOfHorizontalSum : 0));
    double penalty = loop >= kernel_.parallel ? kPenaltyAlongReduction : 1;
    if (loop >= 0 && may_be_shorter_than(kernel_.extent(loop), kLanes / 2)) penalty *= kPenaltyIfMaybeShort;
    for (int i = 0; i < std::ssize(kernel_.exprs); ++i) {
      const Expr& expr = kernel_.exprs[i];
      const double times = inside_[i] ? steps : results;
      if (expr.kind == Expr::Kind::Apply) cost += times * info_of(expr.op).cost;
      if (expr.kind != Expr::Kind::Load) continue;
      const double each = access_cost(expr.index, inside_[i] ? loop : epilogue_loop);
      const double reuse =
          std::min<double>(positions(kernel_.parallel_loops() & ~dependences_[i], loop), kTileReuse);
      if (worth_staging(i, loop)) cost += positions(dependences_[i], loop) * each;
      cost += times / reuse * (packable(i, loop) || worth_staging(i, loop) ? 1 : each);
      if (stores_weights_again(i, loop)) penalty *= 4;
    }
    return cost * penalty;
  }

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
  void pack(Expr& load, const Strided& access) {
    const Strided order = in_reading_order(access);
    Extents shape;
    for (const int loop : order.loops) shape.push_back(kernel_.extent(loop).value());
    const Tensor view =
        routine_.buffers[load.buffer].constant->view(shape, extents_of(order.strides), order.start.value());
    const int64_t width = std::min<int64_t>(std::bit_ceil<uint64_t>(shape.back()),
                                            std::max(kCacheLine / size_of(load.dtype), kLanes));
    const std::vector<int> others = part(order.loops, 0, order.loops.size() - 1);
    const auto outer =
        static_cast<int>(std::ranges::count_if(others, [&](int loop) { return loop < kernel_.parallel; }));

    load.padded = kernel_.vector_loop < kernel_.parallel && weights_.affords_padding(view, outer, width);
    load.buffer = routine_.add_buffer(
        {.kind = Buffer::Kind::Weights,
         .offset = load.padded ? weights_.add_panels(view, outer, width) : weights_.add(view)});
    load.index = address_within(order.loops);
    if (!load.padded) return;
    const Dim& column = kernel_.loops[kernel_.vector_loop];
    const Dim panel =
        address_within(part(others, 0, outer)) * ceil_div(shape.back(), width) + floor_div(column, width);
    load.index = address_within(part(others, outer), panel) * width + floor_mod(column, width);
  }

  Kernel stage(Expr& load, const Strided& access) {
    const std::vector<int> loops = in_reading_order(access).loops;
    Kernel copy{
        .parallel = static_cast<int>(loops.size()), .exprs = {load}, .value = 0, .origin = kernel_.origin};
    Dim elements = 1;
    for (const int loop : loops) {
      copy.loops.push_back(kernel_.loops[loop]);
      elements *= kernel_.extent(loop).substitute([](const Atom& atom) {
        return atom.text == kTileRows ? std::optional<Dim>(atom.most) : std::nullopt;
      });
    }
    load.buffer = copy.buffer =
        routine_.add_buffer({.kind = Buffer::Kind::Scratch, .bytes = elements * size_of(load.dtype)});
    load.index = copy.address = address_within(loops);
    return copy;
  }

  Kernel& kernel_;
  Routine& routine_;
  Weights& weights_;
  const PlanOptions& options_;
  std::vector<LoopSet> dependences_;
  std::vector<bool> inside_;  // Which expressions the reduction computes.
  Extents extents_;
};

void vectorize(Steps& steps, Routine& routine, Weights& weights, const PlanOptions& options) {
  for (Step& step : std::exchange(steps, {})) {
    if (auto* kernel = std::get_if<Kernel>(&step)) {
      for (Kernel& copy : KernelVectorizer(*kernel, routine, weights, options).run()) {
        KernelVectorizer(copy, routine, weights, options).run();
        steps.emplace_back(std::move(copy));
      }
    } else if (auto* choice = std::get_if<Choice>(&step)) {
      vectorize(choice->if_true, routine, weights, options);
      vectorize(choice->if_false, routine, weights, options);
    } else if (auto* loop = std::get_if<Repetition>(&step)) {
      vectorize(loop->body, routine, weights, options);
    }
    steps.push_back(std::move(step));
  }
}

}  // namespace

void vectorize(Routine& routine, Weights& weights, const PlanOptions& options) {
  vectorize(routine.steps, routine, weights, options);
  for_each_step(routine.steps, [&](const Step& step) {
    for (const int used : buffers_of(step)) {
      Buffer& buffer = routine.buffers[used];
      if (buffer.constant) buffer.offset = weights.add(*std::exchange(buffer.constant, std::nullopt));
    }
  });
}

}  // namespace ingot::plan
