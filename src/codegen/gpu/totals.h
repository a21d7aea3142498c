#pragma once

#include "codegen/gpu/frame.h"

namespace ingot::codegen {

// The totals of a thread's tile, as values that loops carry. A long sum also carries its outer totals, and
// the number of steps in its block.
class ThreadTotals {
 public:
  ThreadTotals(VectorBuilder& builder, const loops::Kernel& kernel, const gpu::Tiling& tiling);

  Vecs identities() const;
  Vecs start() const;
  // Comes before so many steps.
  Vecs make_room(const Vecs& carried, int steps) const;
  Vec add_product(const Vec& a, const Vec& b, const Vec& total) const;
  Vec combine(const Vec& a, const Vec& b) const;
  Vecs finish(const Vecs& carried) const;

 private:
  VectorBuilder& builder_;
  const loops::Kernel& kernel_;
  const gpu::Tiling& tiling_;
  size_t cells_;
  bool always_fuses_;
};

}  // namespace ingot::codegen
