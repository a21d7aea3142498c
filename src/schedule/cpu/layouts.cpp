// Tensors are taken in the order in which they are written. Each gets the layout that costs least in the
// kernels that touch it, where the tensors still to come count as laid out to suit.
#include "schedule/cpu/layouts.h"

#include "loops/tidy.h"
#include "schedule/cpu/lane_costs.h"

namespace ingot::cpu {
namespace {

// An axis this short goes outermost, so that the axes before it join into long vectors.
constexpr int64_t kWidestPlanarAxis = 12;
constexpr int64_t kFewestElements = 48;
constexpr double kLeastGain = 1.02;

struct Layout {
  Axes order;  // Outermost first.
  Shape room;  // By axis. It is that of a full chunk, whatever the number of rows.

  Dim address(const Index& position) const {
    Dim sum;
    for (const int axis : order) sum = sum * room[axis] + position[axis];
    return sum;
  }
};

// The layouts to try besides the dense row-major one.
std::vector<Layout> other_layouts(const Shape& shape) {
  Axes axes = axis_range(0, static_cast<int>(shape.size()));
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  std::vector<Layout> layouts;
  for (int inner = 0; axes.size() > 1 && inner < std::ssize(axes); ++inner) {
    Layout layout{joined(part(axes, 0, inner), part(axes, inner + 1), Axes{axes[inner]})};
    for (const Dim& extent : shape) layout.room.push_back(in_full_chunk(extent));
    const bool planar = inner + 2 == std::ssize(axes) && shape[axes.back()].most() <= kWidestPlanarAxis;
    if (planar) layout.order = joined(Axes{axes.back()}, part(axes, 0, inner + 1));
    Dim& pitch = layout.room[axes[inner]];
    if (inner + 1 < std::ssize(axes) && (planar || estimate(pitch) >= kMachine.lanes / 2))
      layouts.push_back(layout);
    // Each row can start a cache line.
    if (!pitch.is_constant() || pitch.value() <= kWidestPlanarAxis || pitch.value() % kMachine.lanes == 0)
      continue;
    pitch = ceil_div(pitch, kMachine.lanes) * kMachine.lanes;
    layouts.push_back(layout);
  }
  return layouts;
}

class LayoutChooser {
 public:
  LayoutChooser(Routine& routine, const Weights& weights, const PlanOptions& options)
      : routine_(routine), weights_(weights), options_(options), users_(routine.buffers.size()) {
    for (const Buffer& buffer : routine.buffers)
      open_.push_back(estimate(product(buffer.shape)) >= kFewestElements &&
                      !other_layouts(buffer.shape).empty());
    for_each_list(routine.steps, [&](Steps& steps, int depth) {
      for (Step& step : steps) note(step, loops::typical_calls(depth));
    });
  }

  void run() {
    for_each_step(routine_.steps, [&](const Step& step) {
      for (const int buffer : buffers_of(step)) {
        if (open_[buffer]) choose(buffer);
      }
    });
  }

 private:
  struct User {
    Kernel* kernel;
    double calls;
  };

  void note(Step& step, double calls) {
    auto* kernel = std::get_if<Kernel>(&step);
    for (const int buffer : buffers_of(step)) {
      if (!kernel) open_[buffer] = false;
      if (users_[buffer].empty() || users_[buffer].back().kernel != kernel)
        users_[buffer].push_back({kernel, calls});
    }
    // Bytes are multiplied in groups along their last axis.
    for (const Kernel::Store& store : kernel ? kernel->stores : std::vector<Kernel::Store>{}) {
      if (size_of(kernel->exprs[store.value].dtype) < 4 && kernel->exprs[store.value].dtype != DType::Bool)
        open_[store.buffer] = false;
    }
  }

  static void lay_out(Kernel& kernel, int buffer, const Layout& layout) {
    kernel.for_each_access([&](const Kernel::Access& access) {
      if (access.buffer == buffer) access.address = layout.address(access.position);
    });
  }

  LaneCosts::Choice cheapest(Kernel kernel) const {
    for (Kernel::Store& store : kernel.stores) {
      if (open_[store.buffer] && kernel.mode != Kernel::Mode::Update) store = {kOpenBuffer, 0, store.value};
    }
    const std::vector<bool> inside = kernel.inside_reduction();
    for (int i = 0; i < std::ssize(kernel.exprs); ++i) {
      Expr& expr = kernel.exprs[i];
      if (expr.kind == Expr::Kind::Load && open_[expr.buffer] && !inside[i]) expr.index = 0;
    }
    tidy_loops(kernel);
    return LaneCosts(kernel, routine_, weights_, options_).cheapest();
  }

  // No layout means row-major.
  LaneCosts::Choice total_for(int buffer, const std::optional<Layout>& layout) const {
    LaneCosts::Choice total{.cost = 0, .is_natural = true};
    for (const User& user : users_[buffer]) {
      Kernel kernel = *user.kernel;
      if (layout) lay_out(kernel, buffer, *layout);
      const LaneCosts::Choice choice = cheapest(std::move(kernel));
      total.cost += choice.cost * user.calls;
      total.is_natural &= choice.is_natural;
    }
    return total;
  }

  void choose(int buffer) {
    open_[buffer] = false;
    const LaneCosts::Choice row_major = total_for(buffer, std::nullopt);
    if (row_major.is_natural) return;
    double least = row_major.cost / kLeastGain;
    std::optional<Layout> best;
    Buffer& memory = routine_.buffers[buffer];
    for (const Layout& layout : other_layouts(memory.shape)) {
      const double cost = total_for(buffer, layout).cost;
      if (cost < least) std::tie(least, best) = std::tuple(cost, layout);
    }
    if (!best) return;
    for (const User& user : users_[buffer]) lay_out(*user.kernel, buffer, *best);
    const Dim pitch = in_full_chunk(memory.shape[best->order.back()]);
    if (pitch.is_constant()) memory.bytes = floor_div(memory.bytes, pitch) * best->room[best->order.back()];
  }

  Routine& routine_;
  const Weights& weights_;
  const PlanOptions& options_;
  std::vector<bool> open_;  // By buffer: whether its layout is still to be chosen.
  std::vector<std::vector<User>> users_;
};

}  // namespace

void choose_layouts(Routine& routine, const Weights& weights, const PlanOptions& options) {
  LayoutChooser(routine, weights, options).run();
}

}  // namespace ingot::cpu
