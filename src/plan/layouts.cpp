// Tensors are taken in the order in which they are written. Each gets the layout that costs least in the
// kernels that touch it, where the tensors still to come count as laid out to suit.
#include "plan/layouts.h"

#include "plan/lane_costs.h"
#include "plan/loops.h"

namespace ingot::plan {
namespace {

// An axis this short goes outermost, so that the axes before it join into long vectors.
constexpr int64_t kWidestPlanarAxis = 12;
constexpr int64_t kFewestElements = 48;
constexpr double kLeastGain = 1.02;

// Its strides are those of a full tile, whatever the number of rows.
Dim address_in(const Axes& order, const Shape& shape, const Index& position) {
  Dim address;
  for (const int axis : order) address = address * in_full_tile(shape[axis]) + position[axis];
  return address;
}

// The orders to try besides the row-major one.
std::vector<Axes> other_orders(const Shape& shape) {
  Axes axes = axis_range(0, static_cast<int>(shape.size()));
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  std::vector<Axes> orders;
  for (int inner = 0; inner + 1 < std::ssize(axes); ++inner) {
    Axes order = joined(part(axes, 0, inner), part(axes, inner + 1), Axes{axes[inner]});
    const bool planar = inner + 2 == std::ssize(axes) && shape[axes.back()].most() <= kWidestPlanarAxis;
    if (planar) order = joined(Axes{axes.back()}, part(axes, 0, inner + 1));
    if (planar || estimate(shape[axes[inner]]) >= kLanes / 2) orders.push_back(order);
  }
  return orders;
}

class LayoutChooser {
 public:
  LayoutChooser(Routine& routine, const Weights& weights, const PlanOptions& options)
      : routine_(routine), weights_(weights), options_(options), users_(routine.buffers.size()) {
    for (const Buffer& buffer : routine.buffers)
      open_.push_back(estimate(product(buffer.shape)) >= kFewestElements &&
                      !other_orders(buffer.shape).empty());
    for_each_list(routine.steps, [&](Steps& steps, int depth) {
      for (Step& step : steps) note(step, typical_calls(depth));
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

  void lay_out(Kernel& kernel, int buffer, const Axes& order) const {
    const Shape& shape = routine_.buffers[buffer].shape;
    for (Expr& expr : kernel.exprs) {
      if (expr.kind == Expr::Kind::Load && expr.buffer == buffer)
        expr.index = address_in(order, shape, expr.position);
    }
    for (Kernel::Store& store : kernel.stores) {
      if (store.buffer == buffer) store.address = address_in(order, shape, store.position);
    }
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

  // No order means row-major.
  LaneCosts::Choice total_for(int buffer, const std::optional<Axes>& order) const {
    LaneCosts::Choice total{.cost = 0, .is_natural = true};
    for (const User& user : users_[buffer]) {
      Kernel kernel = *user.kernel;
      if (order) lay_out(kernel, buffer, *order);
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
    std::optional<Axes> best;
    for (const Axes& order : other_orders(routine_.buffers[buffer].shape)) {
      const double cost = total_for(buffer, order).cost;
      if (cost < least) std::tie(least, best) = std::tuple(cost, order);
    }
    if (!best) return;
    for (const User& user : users_[buffer]) lay_out(*user.kernel, buffer, *best);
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

}  // namespace ingot::plan
