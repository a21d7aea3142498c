// Variables.
#include "import/tensorflow/checkpoint.h"
#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ops/indexing.h"
#include "ops/maths.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

Resource handle(const Call& c) { return c.session.named_resource(c.node.resource_name(c.scope.path)); }

// The ops of TF1 give back the reference that they wrote.
Resource assign(const Call& c, const Datum& contents) {
  c.session.write(c.resource(0), contents);
  return c.resource(0);
}

Resource assign_input(const Call& c) {
  return assign(c, holds<Stored>(c.input(1)) ? c.input(1) : c.resolved(1));
}

using Update = std::function<Value(const Call&, Value old)>;

Op updating(std::string_view names, const Update& update) {
  const auto lower = [update](const Call& c) {
    return assign(c, cast(update(c, widen(c.variable())), c.variable().dtype()));
  };
  return {names, lower, Handling::Writes};
}

Op scatter_rows(std::string_view names, std::optional<ScalarOp> combine) {
  return updating(names, [combine](const Call& c, Value old) {
    const Value updates = combine == ScalarOp::Div ? checked_divisor(c[2], c[2]) : c[2];
    return scatter(old, widen(updates), {checked_index(c[1], old.dim(0))}, combine);
  });
}

Op scatter_elements(std::string_view names, std::optional<ScalarOp> combine) {
  return updating(names, [combine](const Call& c, Value old) {
    return scatter_slices(c, old, c[1], widen(c[2]), combine);
  });
}

Datum gather_from_variable(const Call& c) {
  const int64_t batch_dims = c.integer("batch_dims", 0);
  const auto from = [&](Value data) {
    return gather_indexed(data, c[1], batch_dims < 0 ? batch_dims + c[1].rank() : batch_dims, batch_dims);
  };
  return rearranged(c.session.read(c.resource(0)), from, "the variable");
}

Data restore(const Call& c) {
  const Checkpoint* checkpoint = c.session.checkpoint;
  require(checkpoint != nullptr, "there is no checkpoint to read; freeze the graph, or export a SavedModel");
  Data tensors;
  for (size_t i = 0; i < c.strings(1).size(); ++i) {
    // A constant of strings may leave out those at its end that repeat.
    const std::vector<std::string>& slices = c.strings(2);
    const std::string slice = slices.empty() ? "" : slices[std::min(i, slices.size() - 1)];
    tensors.emplace_back(Stored{std::make_shared<const std::function<const Literal&()>>(
        [checkpoint, key = c.strings(1)[i], slice]() -> const Literal& {
          return checkpoint->read(key, slice);
        })});
  }
  return tensors;
}

}  // namespace

Ops resource_ops() {
  using enum Handling;
  return {
      {"VarHandleOp: container shared_name debug_name dtype shape allowed_devices", handle, Plain},
      {"Variable VariableV2: shape dtype container shared_name",
       [](const Call& c) { return Resource{handle(c).slot, true}; }, Plain},
      {"RestoreV2: dtypes", restore, Routes},
      {"ReadVariableOp: dtype", [](const Call& c) { return c.session.read(c.resource(0)); }, Plain},
      {"VariableShape: out_type",
       [](const Call& c) { return size_vector(c.variable().shape(), c.dtype("out_type", DType::I32)); },
       Plain},
      {"VarIsInitializedOp",
       [](const Call& c) {
         return integer_scalar(DType::Bool, !holds<Unset>(c.session.store[c.resource(0).slot]));
       },
       Plain},
      {"ResourceGather: batch_dims validate_indices dtype", gather_from_variable, Plain},
      {"ResourceGatherNd: dtype", [](const Call& c) { return gather_slices(c, c.variable(), c[1]); }, Plain},
      {"Assign: validate_shape use_locking; AssignVariableOp: dtype validate_shape", assign_input, Writes},
      updating("AssignAdd: use_locking; AssignAddVariableOp: dtype",
               [](const Call& c, Value old) { return old + widen(c[1]); }),
      updating("AssignSub: use_locking; AssignSubVariableOp: dtype",
               [](const Call& c, Value old) { return old - widen(c[1]); }),
      updating("ResourceStridedSliceAssign: begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
               [](const Call& c, Value old) { return strided_update(c, old, widen(c[4])); }),
      scatter_rows("ResourceScatterUpdate: dtype; ScatterUpdate: use_locking", std::nullopt),
      scatter_rows("ResourceScatterAdd: dtype; ScatterAdd: use_locking", ScalarOp::Add),
      scatter_rows("ResourceScatterSub: dtype; ScatterSub: use_locking", ScalarOp::Sub),
      scatter_rows("ResourceScatterMul: dtype", ScalarOp::Mul),
      scatter_rows("ResourceScatterDiv: dtype", ScalarOp::Div),
      scatter_rows("ResourceScatterMax: dtype", ScalarOp::Max),
      scatter_rows("ResourceScatterMin: dtype", ScalarOp::Min),
      scatter_elements("ResourceScatterNdUpdate: use_locking bad_indices_policy", std::nullopt),
      scatter_elements("ResourceScatterNdAdd: use_locking bad_indices_policy", ScalarOp::Add),
      scatter_elements("ResourceScatterNdSub: use_locking bad_indices_policy", ScalarOp::Sub),
  };
}

}  // namespace ingot::tensorflow
