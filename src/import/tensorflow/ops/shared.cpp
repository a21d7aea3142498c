#include "import/tensorflow/ops/shared.h"

#include "ir/subsets.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

bool ignores_bad_indices(const Call& c) {
  return c.choice("bad_indices_policy", {"", "DEFAULT", "ERROR", "IGNORE"}) == "IGNORE";
}

Values unchecked_components(Value indices) {
  Values components;
  for (int64_t i = 0; i < indices.dim(-1).value(); ++i) components.push_back(take(indices, -1, i));
  return components;
}

}  // namespace

bool has_channels_first(const Call& c) {
  const std::string format =
      c.choice("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW", "CHANNELS_LAST", "CHANNELS_FIRST"});
  return format.starts_with("NC") || format == "CHANNELS_FIRST";
}

Value gather_indexed(Value data, Value indices, int64_t axis, int64_t batch_dims) {
  const Subset* distinct = axis == 0 && batch_dims == 0 ? subset_of(data) : nullptr;
  // The rows of the distinct ids, taken by their numbers, are the rows of the ids.
  if (distinct && distinct->numbers == indices.before<Reshape>()) {
    if (const Value rows = over_whole(data))
      return reshape(rows, joined(indices.shape(), part(data.shape(), 1)));
  }
  return gather_checked(data, indices, axis, batch_dims);
}

Value gather_slices(const Call& c, Value data, Value indices) {
  if (!ignores_bad_indices(c) || indices.dim(-1) == 0) return gather_nd(data, indices);
  const Values components = unchecked_components(indices);
  const Value gathered = gather(data, components, 0);
  Value inside = integer_scalar(DType::Bool, 1);
  for (int i = 0; i < std::ssize(components); ++i)
    inside =
        inside & (components[i] >= 0) & (components[i] < size_scalar(data.dim(i), components[i].dtype()));
  return select(with_trailing_axes(inside, gathered.rank() - inside.rank()), gathered, 0);
}

Value scatter_slices(const Call& c, Value data, Value indices, Value updates,
                     std::optional<ScalarOp> combine) {
  if (indices.rank() == 1) indices = expand_dims(indices, 1);
  if (combine == ScalarOp::Add && data.dtype() == DType::Bool) combine = ScalarOp::Max;
  if (!ignores_bad_indices(c) || indices.dim(-1) == 0) return scatter_nd(data, indices, updates, combine);
  return scatter(data, updates, unchecked_components(indices), combine);
}

}  // namespace ingot::tensorflow
