// Ops that make tensors, tell their shapes, or move elements to places that shapes decide.
#include <cmath>

#include "import/composites/indexing.h"
#include "import/composites/maths.h"
#include "import/composites/movement.h"
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"

namespace ingot::tensorflow {
namespace {

Datum constant_tensor(const Call& c) {
  const std::shared_ptr<const Literal>& literal = c.attribute("value").tensor;
  require(literal != nullptr, "the attribute 'value' is missing or of the wrong kind");
  return datum_of(*literal);
}

Shape shape_at(const Call& c, size_t position) {
  const Datum datum = c.session.resolved(c.input(position));
  return holds<Complex>(datum) ? std::get<Complex>(datum).re.shape() : c[position].shape();
}

Values shapes(const Call& c) {
  Values all;
  for (size_t i = 0; i < c.size(); ++i)
    all.push_back(size_vector(shape_at(c, i), c.dtype("out_type", DType::I32)));
  return all;
}

Value ensure_shape(const Call& c) {
  const Value x = c[0];
  const DeclaredShape& declared = c.attribute("shape").shapes.at(0);
  if (!declared) return x;
  const std::string message = fmt::format("the shape {} is not the one that the model ensures", x.shape());
  require(std::ssize(*declared) == x.rank(), "{}", message);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (const auto size = (*declared)[axis].size) require_equal(x.dim(axis), *size, message);
  }
  return x;
}

Value reshape_to(const Call& c) {
  const Value x = c[0];
  Shape shape = dims_of(c[1]);
  const std::string message = fmt::format("cannot reshape {} to {}", x.shape(), shape);
  const auto open = std::ranges::find(shape, Dim(-1));
  const bool has_open = open != shape.end();
  if (has_open) *open = 1;
  for (const Dim& size : shape) require_at_most(0, size, message);
  if (!has_open) return reshape(x, shape);
  // Beside a size of zero, TensorFlow infers the open one from those that are not.
  const auto nonzero_product = [](Shape sizes) { return std::erase(sizes, Dim(0)), product(sizes); };
  const Dim total = product(shape) == 0 ? nonzero_product(x.shape()) : product(x.shape());
  const Dim rest = nonzero_product(shape);
  const std::optional<Dim> exact = exact_div(total, rest);
  *open = exact ? *exact : floor_div(total, rest);
  if (exact) return reshape(x, shape);
  require_at_most(total, product(shape), message);
  return reshape(slice(flatten(x), 0, 0, product(shape)), shape);
}

Value squeeze_axes(const Call& c) {
  Value x = c[0];
  const Axes named = normalize_axes(c.attribute("squeeze_dims").integers, x.rank());
  for (int axis = x.rank(); axis-- > 0;) {
    // Whether an open axis leaves depends on its size.
    const bool leaves = named.empty() ? x.dim(axis).least() <= 1 && x.dim(axis).value() == 1
                                      : std::ranges::count(named, axis) > 0;
    if (leaves) x = squeeze(x, axis);
  }
  return x;
}

Value range(const Call& c) {
  const Value start = c[0];
  const Value delta = c[2];
  const DType dtype = start.dtype();
  Dim count;
  if (is_float(dtype)) {
    const double steps = constant_of((c[1] - start) / delta).reals().at(0);
    require(steps >= 0 && steps <= limits::kAxisSize, "a range cannot have {} steps", steps);
    count = static_cast<int64_t>(std::ceil(steps));
  } else {
    const int64_t step = integer_of(delta);
    require(step != 0 && step != INT64_MIN, "a range cannot have the step {}", step);
    const Dim length = step > 0 ? distance_between(start, c[1]) : distance_between(c[1], start);
    require_at_most(0, length, "a range runs away from its limit");
    count = ceil_div(length, std::abs(step));
    if (step == 1 && start == integer_scalar(dtype, 0)) return iota(dtype, count);
  }
  return start + iota(dtype, count) * delta;
}

Value linear_space(const Call& c) {
  const Dim count = dim_of(c[2]);
  require_at_most(1, count, "there must be at least one point");
  const Value steps = size_as(count - 1, c[0].dtype());
  const Value position = iota(c[0].dtype(), count);
  return select(equal(position, 0), c[0],
                select(equal(position, steps), c[1], c[0] + (c[1] - c[0]) / steps * position));
}

Values split_evenly(const Call& c) {
  const int64_t count = c.integer("num_split");
  require(count > 0 && count <= limits::kNodes, "cannot split into {} parts", count);
  const int axis = normalize_axis(integer_of(c[0]), c[1].rank());
  return split(c[1], axis, Shape(count, floor_div(c[1].dim(axis), count)));
}

Values split_by_sizes(const Call& c) {
  const int axis = normalize_axis(integer_of(c[2]), c[0].rank());
  Shape sizes = dims_of(c[1]);
  Dim rest = c[0].dim(axis) - 1;
  for (const Dim& size : sizes) rest += -size;
  if (const auto open = std::ranges::find(sizes, Dim(-1)); open != sizes.end()) *open = rest;
  return split(c[0], axis, sizes);
}

Values unpack(const Call& c) {
  const int axis = normalize_axis(c.integer("axis", 0), c[0].rank());
  const int64_t count = c.integer("num");
  require_equal(c[0].dim(axis), count,
                fmt::format("cannot unpack {} tensors from the shape {}", count, c[0].shape()));
  Values parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(take(c[0], axis, i));
  return parts;
}

Value pad_axes(const Call& c, const std::function<Value(Value, int, const Dim&, const Dim&)>& pad_one) {
  Value x = c[0];
  const std::vector<Dim> amounts = dims_of(c[1]);
  require(amounts.size() == 2 * x.shape().size(), "paddings of shape {} do not fit the shape {}",
          c[1].shape(), x.shape());
  for (const Dim& amount : amounts) require_at_most(0, amount, "a padding is negative");
  for (size_t axis = amounts.size() / 2; axis-- > 0;)
    x = pad_one(x, static_cast<int>(axis), amounts[2 * axis], amounts[2 * axis + 1]);
  return x;
}

Value pad_constant(const Call& c) {
  const Value fill = c.size() > 2 ? c[2] : scalar(c[0].dtype(), 0);
  return pad_axes(c, [&](Value x, int axis, const Dim& before, const Dim& after) {
    return pad(x, axis, before, after, fill);
  });
}

Value pad_mirror(const Call& c) {
  const bool repeat_edge = c.choice("mode", {"REFLECT", "SYMMETRIC"}) == "SYMMETRIC";
  return pad_axes(c, [&](Value x, int axis, const Dim& before, const Dim& after) {
    return pad_mirrored(x, axis, before, after, repeat_edge);
  });
}

Value tile_axes(const Call& c) {
  Value x = c[0];
  const Shape times = dims_of(c[1]);
  require(std::ssize(times) == x.rank(), "the multiples {} do not fit the shape {}", times, x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) x = tile(x, axis, times[axis]);
  return x;
}

Value reverse_flagged(const Call& c) {
  Value x = c[0];
  const std::vector<int64_t> flags = integers_of(c[1]);
  for (int axis = 0; axis < x.rank(); ++axis) x = flags.at(axis) ? reverse(x, axis) : x;
  return x;
}

Value reverse_listed(const Call& c) {
  Value x = c[0];
  for (const int axis : normalize_axes(integers_of(c[1]), x.rank())) x = reverse(x, axis);
  return x;
}

Value roll(const Call& c) {
  Value x = c[0];
  const Axes axes = normalize_axes(integers_of(c[2]), x.rank());
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Dim size = x.dim(axes[i]);
    if (size == 0) continue;
    const Value shift = floor_modulo(take(flatten(c[1]), 0, i), size_scalar(max(size, 1), c[1].dtype()));
    x = shift.as<Constant>() || shift.as<Sizes>()
            ? concat({slice(x, axes[i], size - dim_of(shift), dim_of(shift)),
                      slice(x, axes[i], 0, size - dim_of(shift))},
                     axes[i])
            : gather(x, {wrap_negative(iota(shift.dtype(), size) - shift, size)}, axes[i]);
  }
  return x;
}

Extents square_block(const Call& c) { return Extents(2, c.integer("block_size")); }

}  // namespace

Ops array_ops() {
  using enum Handling;
  const auto axis_input = [](const Call& c, size_t position, int rank) {
    return normalize_axis(integer_of(c[position]), rank);
  };
  return {
      {"Const", constant_tensor, Plain},
      {"Placeholder", [](const Call&) -> Value { fail("it is not fed"); }, Plain},
      {"CheckNumerics Identity PlaceholderWithDefault PreventGradient StopGradient",
       [](const Call& c) { return c.input(0); }, Plain},
      {"Snapshot", [](const Call& c) { return c[0]; }, Moves},
      {"EnsureShape", ensure_shape, Moves},
      {"Shape ShapeN", shapes, Plain},
      {"Size",
       [](const Call& c) { return size_scalar(product(shape_at(c, 0)), c.dtype("out_type", DType::I32)); },
       Plain},
      {"Rank", [](const Call& c) { return integer_scalar(DType::I32, std::ssize(shape_at(c, 0))); }, Plain},
      {"BroadcastArgs",
       [](const Call& c) {
         return size_vector(broadcast_shapes(dims_of(c[0]), dims_of(c[1])), c[0].dtype());
       }},
      {"BroadcastTo", [](const Call& c) { return broadcast_to(c[0], shape_from(c[1])); }, Moves},
      {"Fill", [](const Call& c) { return broadcast_to(reshape(c[1], {}), shape_from(c[0])); }, Moves},
      {"Empty", [](const Call& c) { return zeros({c.dtype("dtype"), shape_from(c[0])}); }},
      {"ZerosLike", [](const Call& c) { return zeros(c[0].type()); }, Moves},
      {"OnesLike", [](const Call& c) { return full(c[0].type(), 1); }},
      {"Range", range},
      {"LinSpace", linear_space},
      {"Reshape", reshape_to, Moves},
      {"ExpandDims", [=](const Call& c) { return expand_dims(c[0], axis_input(c, 1, c[0].rank() + 1)); },
       Moves},
      {"Squeeze", squeeze_axes, Moves},
      {"Transpose",
       [](const Call& c) { return transpose(c[0], normalize_axes(integers_of(c[1]), c[0].rank())); }, Moves},
      {"Concat", [=](const Call& c) { return concat(c.tensors(1), axis_input(c, 0, c[1].rank())); }, Moves},
      {"ConcatV2",
       [=](const Call& c) {
         return concat(c.tensors(0, c.size() - 1), axis_input(c, c.size() - 1, c[0].rank()));
       },
       Moves},
      {"Pack",
       [](const Call& c) {
         return stack(c.tensors(), normalize_axis(c.integer("axis", 0), c[0].rank() + 1));
       },
       Moves},
      {"Unpack", unpack, Moves},
      {"Split", split_evenly, Moves},
      {"SplitV", split_by_sizes, Moves},
      {"Pad PadV2", pad_constant, Moves},
      {"MirrorPad", pad_mirror, Moves},
      {"Tile", tile_axes, Moves},
      {"Reverse", reverse_flagged, Moves},
      {"ReverseV2", reverse_listed, Moves},
      {"Roll", roll, Moves},
      {"DepthToSpace",
       [](const Call& c) { return depth_to_space(c[0], c.integer("block_size"), has_channels_first(c)); },
       Moves},
      {"SpaceToDepth",
       [](const Call& c) { return space_to_depth(c[0], c.integer("block_size"), has_channels_first(c)); },
       Moves},
      {"BatchToSpace", [](const Call& c) { return batch_to_space(c[0], square_block(c), dims_of(c[1])); },
       Moves},
      {"SpaceToBatch", [](const Call& c) { return space_to_batch(c[0], square_block(c), dims_of(c[1])); },
       Moves},
      {"BatchToSpaceND", [](const Call& c) { return batch_to_space(c[0], integers_of(c[1]), dims_of(c[2])); },
       Moves},
      {"SpaceToBatchND", [](const Call& c) { return space_to_batch(c[0], integers_of(c[1]), dims_of(c[2])); },
       Moves},
  };
}

}  // namespace ingot::tensorflow
