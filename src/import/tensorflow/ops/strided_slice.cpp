#include "import/tensorflow/ops/shared.h"

namespace ingot::tensorflow {

Value strided_slice(const Call& c, Value x) {
  return strided_slice(x, c[1], c[2], c[3],
                       {c.integer("begin_mask", 0), c.integer("end_mask", 0), c.integer("ellipsis_mask", 0),
                        c.integer("new_axis_mask", 0), c.integer("shrink_axis_mask", 0)});
}

Value strided_update(const Call& c, Value x, Value update) {
  // Leading axes that the slice takes whole need no index, which leaves the rows of a batch independent.
  int whole = 0;
  const int64_t open_ended =
      c.integer("begin_mask", 0) & c.integer("end_mask", 0) &
      ~(c.integer("ellipsis_mask", 0) | c.integer("new_axis_mask", 0) | c.integer("shrink_axis_mask", 0));
  const std::vector<int64_t> steps = integers_of(c[3]);
  while (whole < std::min<int64_t>(x.rank(), std::ssize(steps)) && (open_ended >> whole & 1) &&
         steps[whole] == 1)
    ++whole;
  Values indices;
  for (int axis = whole; axis < x.rank(); ++axis)
    indices.push_back(strided_slice(c, broadcast_to(positions_along(x.shape(), axis), x.shape())));
  if (indices.empty()) return reshape(broadcast_to(update, strided_slice(c, x).shape()), x.shape());
  return scatter(x, update, indices, std::nullopt, whole, whole);
}

}  // namespace ingot::tensorflow
