#include "codegen/gpu/totals.h"

#include "codegen/elementwise.h"
#include "schedule/long_sums.h"

namespace ingot::codegen {

ThreadTotals::ThreadTotals(VectorBuilder& builder, const loops::Kernel& kernel, const gpu::Tiling& tiling)
    : builder_(builder),
      kernel_(kernel),
      tiling_(tiling),
      cells_(tiling.cell_count()),
      always_fuses_(always_fuses(kernel, builder.reproducible())) {}

Vecs ThreadTotals::identities() const {
  if (!kernel_.reduction) return {};
  return Vecs(cells_, builder_.element(identity_of(kernel_.reduction->op, kernel_.term().dtype)));
}

// Adding to -0 changes nothing, not even a zero's sign.
Vecs ThreadTotals::start() const {
  if (tiling_.block == 0) return identities();
  return joined(identities(), Vecs(cells_, builder_.real(tiling_.outer, -0.0)),
                Vecs{builder_.integer(0, DType::I32)});
}

Vecs ThreadTotals::make_room(const Vecs& carried, int steps) const {
  if (tiling_.block == 0) return carried;
  const auto end_block = [&] {
    Vecs next = carried;
    for (size_t i = 0; i < cells_; ++i) {
      next[cells_ + i] = carried[cells_ + i] + convert(carried[i], tiling_.outer);
      next[i] = carried[i].like(0);
    }
    next.back() = carried.back().like(0);
    return next;
  };
  Vecs next = builder_.branch(carried.back() >= tiling_.block, end_block, [&] { return carried; });
  next.back() = next.back() + steps;
  return next;
}

Vec ThreadTotals::add_product(const Vec& a, const Vec& b, const Vec& total) const {
  return (always_fuses_ ? fused_mul_add : mul_add)(convert(a, total.dtype), convert(b, total.dtype), total);
}

Vec ThreadTotals::combine(const Vec& a, const Vec& b) const {
  return emit_elementwise(kernel_.reduction->op, {a, b}, a.dtype);
}

Vecs ThreadTotals::finish(const Vecs& carried) const {
  Vecs totals = part(carried, 0, cells_);
  for (size_t i = 0; i < totals.size(); ++i) {
    if (tiling_.block > 0)
      totals[i] = convert(carried[cells_ + i] + convert(totals[i], tiling_.outer), totals[i].dtype);
    if (always_fuses_) totals[i] = totals[i] + 0.0;
  }
  return totals;
}

}  // namespace ingot::codegen
