// TF2's TensorLists, which are values, and TF1's TensorArrays, which are resources that hold a list.
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ir/fold.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

using PartialShape = std::optional<Shape>;

// A scalar stands for an unknown rank.
PartialShape partial_shape(Value sizes) { return sizes.rank() == 1 ? known_sizes(sizes) : std::nullopt; }

PartialShape partial_shape(const Call& c, std::string_view attribute) {
  const DeclaredShape declared = c.shape(attribute);
  if (!declared) return std::nullopt;
  Shape shape;
  for (const DeclaredAxis& axis : *declared) shape.emplace_back(axis.size.value_or(-1));
  return shape;
}

Dim capacity_of(const List& list) { return list.items ? list.items.dim(0) : list.reserved; }

List reserved_list(DType dtype, const PartialShape& item, const Dim& length) {
  require_at_most(0, length, "a list cannot have a negative length");
  return {dtype, item, length, {}, size_scalar(length, DType::I32)};
}

List list_of_rows(Value rows, const PartialShape& item) {
  return {rows.dtype(), item, 0, rows, size_scalar(rows.dim(0), DType::I32)};
}

// Items that were never written are zeros, whose shape the list and the op that reads it must tell between
// them.
Value items_of(const List& list, const PartialShape& hint) {
  if (list.items) return list.items;
  PartialShape shape = list.declared ? list.declared : hint;
  for (size_t axis = 0; shape && hint && axis < shape->size(); ++axis) {
    if ((*shape)[axis] != -1) continue;
    require(hint->size() == shape->size(), "the list's items have {} axes, not {}", shape->size(),
            hint->size());
    (*shape)[axis] = (*hint)[axis];
  }
  if (!shape || std::ranges::count(*shape, Dim(-1)) > 0)
    fail("the list is read before the shape of its items is known");
  return zeros({list.dtype, joined(Shape{list.reserved}, *shape)});
}

Value items_like(const List& list, const Shape& item) {
  if (!list.items) return zeros({list.dtype, joined(Shape{list.reserved}, item)});
  const Shape held = part(list.items.shape(), 1);
  const std::string message = fmt::format("a list's items must have one shape, not {} and {}", held, item);
  require(held.size() == item.size(), "{}", message);
  for (size_t axis = 0; axis < item.size(); ++axis) require_equal(held[axis], item[axis], message);
  return list.items;
}

Value all_items(const List& list, const PartialShape& hint, const Dim& length) {
  require_at_most(length, capacity_of(list), "the list is shorter than it is declared to be");
  return slice(items_of(list, hint), 0, 0, length);
}

Value checked_place(const List& list, Value index) {
  index = cast(index, DType::I32);
  check_index(index, list.length);
  return index;
}

List resized(List list, const Dim& length) {
  require_at_most(0, length, "a list cannot have a negative length");
  list.set_capacity(length);
  list.length = size_scalar(length, DType::I32);
  return list;
}

bool is_whole_range(Value indices, const List& list) {
  const Value whole = iota(indices.dtype(), capacity_of(list));
  if (indices == whole) return true;
  const auto known = known_tensor(indices);
  const auto expected = known_tensor(whole);
  return known && expected && indices.rank() == 1 && known->integers() == expected->integers();
}

// `indices` is a scalar for one item, or a vector for several.
Value read_items(const List& list, Value indices, const PartialShape& hint) {
  const Value items = items_of(list, hint);
  return is_whole_range(indices, list) ? items : gather(items, {checked_place(list, indices)}, 0);
}

List write_items(List list, Value indices, Value values, bool grows) {
  require(values.dtype() == list.dtype, "a list of {} cannot hold {}", list.dtype, values.dtype());
  if (grows && list.has_room && indices.rank() == 0) {
    const Value end = cast(indices, DType::I32) + 1;
    list.length = indices == list.length ? end : maximum(list.length, end);
  } else if (grows) {
    const Dim needed =
        indices.as<Iota>() ? indices.dim(0) : dim_of(reduce(ScalarOp::Max, flatten(indices), {0})) + 1;
    list = resized(list, max(needed, dim_of(list.length)));
  }
  const Value items = items_like(list, part(values.shape(), indices.rank()));
  list.items = is_whole_range(indices, list)
                   ? broadcast_to(values, items.shape())
                   : scatter(items, values, {checked_place(list, indices)}, std::nullopt);
  return list;
}

// Within its reserved room a list can grow at run time. Beyond it, its length must be known.
List push_back(const Call& c) {
  List list = c.list(0);
  const Value end = list.length;
  const bool has_room =
      list.has_room || (known_sizes(end) ? surely_at_most(dim_of(end) + 1, capacity_of(list))
                                         : capacity_of(list) != 0 && !list.grows);
  if (!has_room) return write_items(list, size_scalar(dim_of(end), DType::I32), c[1], true);
  list.items =
      scatter(items_like(list, c[1].shape()), c[1], {checked_index(end, capacity_of(list))}, std::nullopt);
  list.length = end + 1;
  return list;
}

Data pop_back(const Call& c) {
  List list = c.list(0);
  const Value last = read_items(list, list.length - 1, partial_shape(c[1]));
  list.length = list.length - 1;
  return {list, last};
}

List empty_list(const Call& c) {
  const Dim most = dim_of(c[1]);
  List list = reserved_list(c.dtype("element_dtype"), partial_shape(c[0]), max(most, 0));
  list.length = integer_scalar(DType::I32, 0);
  list.grows = most == -1;
  return list;
}

Value stack_list(const Call& c) {
  const int64_t declared = c.integer("num_elements", -1);
  return all_items(c.list(0), partial_shape(c[1]), declared >= 0 ? declared : dim_of(c.list(0).length));
}

Values concatenated(const List& list, const PartialShape& hint) {
  const Value items = all_items(list, hint, dim_of(list.length));
  return {merge_axes(items, 0, 2), broadcast_to(size_scalar(items.dim(1), DType::I64), {items.dim(0)})};
}

Value in_equal_pieces(Value x, Value lengths) {
  const Shape sizes = shape_from(lengths);
  for (const Dim& size : sizes) require_equal(size, sizes[0], "a list's items must have one shape");
  return split_axis(x, 0, {std::ssize(sizes), sizes.empty() ? 0 : sizes[0]});
}

List scatter_new(const Call& c) {
  const Dim length = c.size() > 3 ? dim_of(c[3]) : -1;
  return write_items(reserved_list(c[0].dtype(), partial_shape(c[2]), max(length, 0)), c[1], c[0],
                     length == -1);
}

Value item_shape(const Call& c) {
  const PartialShape declared = c.list(0).declared;
  return declared ? size_vector(*declared, c.dtype("shape_type")) : integer_scalar(c.dtype("shape_type"), -1);
}

// A TensorArray's "flow" only orders the ops on it.
Value flow() { return scalar(DType::F32, 0); }

Data new_array(const Call& c) {
  List list = reserved_list(c.dtype("dtype"), partial_shape(c, "element_shape"), dim_of(c[0]));
  list.grows = c.flag("dynamic_size");
  return {c.session.temporary_resource(list), flow()};
}

List array_of(const Call& c) { return as_kind<List>(c.session.read(c.resource(0)), "the resource"); }

Value write_array(const Call& c, Value indices, Value values) {
  c.session.write(c.resource(0), write_items(array_of(c), indices, values, array_of(c).grows));
  return flow();
}

Value split_into_array(const Call& c) {
  const Value pieces = in_equal_pieces(c[1], c[2]);
  return write_array(c, iota(DType::I32, pieces.dim(0)), pieces);
}

}  // namespace

Ops list_ops() {
  using enum Handling;
  return {
      {"EmptyTensorList: element_dtype shape_type", empty_list, Plain},
      {"TensorListReserve: element_dtype shape_type",
       [](const Call& c) {
         return reserved_list(c.dtype("element_dtype"), partial_shape(c[0]), dim_of(c[1]));
       },
       Plain},
      {"TensorListFromTensor: element_dtype shape_type",
       [](const Call& c) { return list_of_rows(c[0], partial_shape(c[1])); }, Plain},
      {"TensorListSplit: element_dtype shape_type",
       [](const Call& c) { return list_of_rows(in_equal_pieces(c[0], c[2]), partial_shape(c[1])); }, Plain},
      {"TensorListScatter TensorListScatterV2: element_dtype shape_type", scatter_new, Plain},
      {"TensorListGather TensorListGetItem: element_dtype",
       [](const Call& c) { return read_items(c.list(0), c[1], partial_shape(c[2])); }, Plain},
      {"TensorListSetItem: element_dtype resize_if_index_out_of_bounds",
       [](const Call& c) {
         return write_items(c.list(0), c[1], c[2], c.flag("resize_if_index_out_of_bounds"));
       },
       Plain},
      {"TensorListScatterIntoExistingList: element_dtype",
       [](const Call& c) {
         return write_items(c.list(0), c[2], c[1], known_tensor(c[2]) || c[2].as<Iota>());
       },
       Plain},
      {"TensorListPushBack: element_dtype", push_back, Plain},
      {"TensorListPopBack: element_dtype", pop_back, Plain, "output_handle tensor"},
      {"TensorListResize", [](const Call& c) { return resized(c.list(0), dim_of(c[1])); }, Plain},
      {"TensorListStack: element_dtype num_elements", stack_list, Plain},
      {"TensorListConcatV2: element_dtype shape_type",
       [](const Call& c) { return concatenated(c.list(0), partial_shape(c[1])); }, Plain, "tensor lengths"},
      {"TensorListLength", [](const Call& c) { return c.list(0).length; }, Plain},
      {"TensorListElementShape: shape_type", item_shape, Plain},
      {"TensorArrayV3: dtype element_shape dynamic_size clear_after_read identical_element_shapes "
       "tensor_array_name",
       new_array, Plain, "handle flow"},
      {"TensorArrayGatherV3: dtype element_shape; TensorArrayReadV3: dtype",
       [](const Call& c) { return read_items(array_of(c), c[1], partial_shape(c, "element_shape")); }, Plain},
      {"TensorArrayScatterV3 TensorArrayWriteV3", [](const Call& c) { return write_array(c, c[1], c[2]); },
       Writes},
      {"TensorArraySplitV3", split_into_array, Writes},
      {"TensorArrayConcatV3: dtype element_shape_except0",
       [](const Call& c) { return concatenated(array_of(c), std::nullopt); }, Plain, "value lengths"},
      {"TensorArraySizeV3", [](const Call& c) { return array_of(c).length; }, Plain},
      {"TensorArrayCloseV3", [](const Call&) { return Data{}; }, Plain},
  };
}

}  // namespace ingot::tensorflow
