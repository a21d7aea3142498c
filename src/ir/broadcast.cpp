// The part of ops.h that broadcasts.
#include "ir/builder.h"
#include "ir/ops.h"
#include "support/error.h"

namespace ingot {
namespace {

// Formulas over the same axes are meant to be equal, and so are a run-time size and a fixed one.
bool may_differ(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) return false;
  if (broadcast_members(a).size() > 1 || broadcast_members(b).size() > 1) return true;
  const auto has_own_axis = [](const Dim& one, const Dim& other) {
    return std::ranges::any_of(one.variables(),
                               [&](const Dim& axis) { return !other.mentions(axis.text()); });
  };
  return has_own_axis(a, b) && has_own_axis(b, a);
}

void require_one_or_equal(const Dim& size, const Dim& whole, const std::string& what) {
  const auto distance = [&](const Dim& other) { return max(size - other, other - size); };
  if (size != whole) require_at_most(min(distance(1), distance(whole)), 0, what);
}

Dim meet(const Dim& a, const Dim& b, const std::string& what) {
  if (!may_differ(a, b)) return require_equal(a, b, what), a;
  Builder& builder = Builder::current();
  builder.findings.broadcasts.emplace_back(a, b);
  const Dim either = broadcast_size(a, b);
  const auto known = builder.broadcast_results.find(either.text());
  const Dim size = known == builder.broadcast_results.end() ? either : known->second;
  for (const Dim& member : {a, b}) require_one_or_equal(member, size, what);
  if (size != a && size != b) {
    require_at_most(size, either, what);
    require_at_most(either, size, what);
  }
  return size;
}

}  // namespace

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& size = result[a.size() - b.size() + i];
    if (size == 1) size = b[i];
    if (b[i] != 1 && b[i] != size) size = meet(size, b[i], fmt::format("cannot broadcast {} with {}", a, b));
  }
  return result;
}

Value broadcast_to(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const int added = static_cast<int>(shape.size()) - x.rank();
  require(added >= 0, "cannot broadcast {} to {}", x.shape(), shape);
  View repeated{.axes = {}, .starts = std::vector<Dim>(x.rank())};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool repeats = axis < added || x.dim(axis - added) == 1;
    repeated.axes.push_back({shape[axis], repeats ? View::kRepeat : axis - added});
    if (repeats || x.dim(axis - added) == shape[axis]) continue;
    const Dim size = x.dim(axis - added);
    const std::string what = fmt::format("cannot broadcast {} to {}", x.shape(), shape);
    if (!may_differ(size, shape[axis])) require_equal(size, shape[axis], what);
    Builder::current().findings.broadcasts.emplace_back(size, shape[axis]);
    require_one_or_equal(size, shape[axis], what);
    // A gather clamps its indices, so it repeats an axis of size 1 and copies any other.
    const DType dtype = shape[axis].most() <= limits::kAxisSize ? DType::I32 : DType::I64;
    x = gather(x, {iota(dtype, shape[axis])}, axis - added);
  }
  return view(x, repeated);
}

}  // namespace ingot
