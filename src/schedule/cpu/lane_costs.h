#pragma once

#include "schedule/cpu/plan.h"

namespace ingot::cpu {

// A store to this buffer stands for one whose layout will suit whichever loop fills the lanes.
inline constexpr int kOpenBuffer = -1;

// Estimates, in vector instructions, what a kernel with tidy loops costs if this or that loop fills the
// lanes.
class LaneCosts {
 public:
  struct Choice {
    int loop;  // Or -1 for scalar code.
    double cost;
    bool is_natural;  // Lanes are mostly full, and all vectors lie together in memory.
  };

  LaneCosts(const Kernel& kernel, const Routine& routine, const Weights& weights, const PlanOptions& options);

  Choice cheapest() const;

  // How a factor reads its weights, if vectors along the loop can have them packed.
  std::optional<Strided> packable(int expr, int loop) const;
  // How a factor reads its tensor, if vectors along the loop should read a transposed copy instead.
  std::optional<Strided> worth_staging(int expr, int loop) const;
  // Likewise if its vectors lie so far apart that a copy in panels, as for weights, would pay.
  std::optional<Strided> worth_panels(int expr, int loop) const;
  // Likewise for a broadcast factor with short rows that lie far apart, as the keys of one head do.
  std::optional<Strided> spread_rows(int expr, int loop) const;
  // How a vector along the loop steps through a factor's weights, if they are large. This decides their
  // layout.
  std::optional<Dim> weight_stride(int expr, int loop) const;

 private:
  bool is_allowed(int loop) const;
  bool is_natural(int loop) const;
  double cost_with(int loop) const;
  double positions(LoopSet loops, int vector_loop) const;
  bool is_scattered(const Dim& address, int loop) const;
  bool is_misaligned(const Dim& address, int loop) const;
  double store_cost(const Dim& address, int loop) const;
  double load_cost(const Dim& address, int loop, bool in_blocks) const;
  bool is_factor(int expr) const {
    return is_contraction_ && inside_[expr] && kernel_.exprs[expr].kind == Expr::Kind::Load;
  }
  const std::optional<Tensor>& constant_of(int expr) const {
    return routine_.buffers[kernel_.exprs[expr].buffer].constant;
  }
  bool broadcasts_weights(int expr, int loop) const {
    return is_factor(expr) && constant_of(expr) && !has(dependences_[expr], loop);
  }
  bool steps_by_open_size(int expr) const;
  bool broadcasts_from_far_apart(int expr, int loop) const;
  bool stores_weights_again(int expr, int loop) const;

  const Kernel& kernel_;
  const Routine& routine_;
  const Weights& weights_;
  const PlanOptions& options_;
  std::vector<LoopSet> dependences_;
  std::vector<bool> inside_;  // Which expressions the reduction computes.
  bool is_contraction_;
  bool is_repair_;
  Extents extents_;
};

}  // namespace ingot::cpu
