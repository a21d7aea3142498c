import contextlib

import numpy as np
import tensorflow as tf
from differential import group, v1


@contextlib.contextmanager
def tf1_control_flow():
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def variable(g, array):
    """A resource variable that the graph itself gives its value."""
    handle = g.raw("VarHandleOp", dtype=array.dtype, shape=array.shape, shared_name=f"v{len(g.inputs)}")
    with tf.control_dependencies([g.raw("AssignVariableOp", handle, array)]):
        return tf.identity(handle)


def read_after(g, write, handle, dtype):
    with tf.control_dependencies([write]):
        return g.raw("ReadVariableOp", handle, dtype=dtype)


def branches(g):
    for first, second in [(True, True), (True, False), (False, True)]:
        p, q, x = g.feed([np.array(first), np.array(second), g.values(3, 4)])

        def inner(q=q, x=x):
            return tf.cond(q, lambda: (x * 2, 1), lambda: (tf.exp(x), 2))

        g.check(tf.cond(p, inner, lambda x=x: (x, 3)), f"nested conditions {first} {second}")
    x = g.feed(g.values(4))
    g.check(tf.cond(tf.constant(False) | False, lambda: x, lambda: -x), "a constant condition")
    for position in [2, 9]:
        x, i = g.feed([g.values(4), np.array(position, np.int32)])
        g.check(tf.cond(i < 4, lambda x=x, i=i: tf.gather(x, i), lambda: 0.0), "a guarded index")
    for enters in [False, True]:
        x, n = g.feed([g.values(3), np.array(4 if enters else -1, np.int32)])

        def count_down(x=x, n=n):
            return tf.while_loop(lambda i, _: tf.not_equal(i, 0), lambda i, y: (i - 1, y * x), [n, x])[1]

        g.check(tf.cond(n >= 0, count_down, lambda x=x: x), "a loop that must not start")


def loops(g):
    for steps in [0, 1, 5]:
        n, x, w = g.feed([np.array(steps, np.int32), g.values(2, 3), g.values(3, 3)])
        carried = [0, x, x + 1]
        result = tf.while_loop(lambda i, *_, n=n: i < n, lambda i, a, b, w=w: (i + 1, b, tf.tanh(a @ w)), carried)
        g.check(result, f"{steps} steps")

    def collatz(n, steps):
        return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), steps + 1

    g.check(tf.while_loop(lambda n, _: n > 1, collatz, [g.feed(np.array(27)), 0]), "a branch in a loop")

    def triangle(i, total):
        return i + 1, tf.while_loop(lambda j, _: j < i, lambda j, t: (j + 1, t * 0.5 + 1), [0, total])[1]

    g.check(tf.while_loop(lambda i, _: i < 4, triangle, [0, g.feed(g.values(2))]), "nested loops")
    g.check(tf.scan(lambda total, row: total * 0.5 + row, g.feed(g.values(6, 2, 3))), "scan")
    g.check(tf.map_fn(tf.reduce_max, g.feed(g.values(5, 3))), "map")
    invariants = [tf.TensorShape([]), tf.TensorShape([None])]
    carried = [0, g.feed(g.values(2))]
    grown = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.concat([y, y * 2], 0)), carried, invariants)
    g.check(grown, "a shape that grows")


def tensor_arrays(g):
    rows, i = g.feed([g.values(4, 2, 3), np.array(2, np.int32)])
    array = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(rows)
    g.check([array.read(i), array.size(), array.gather([3, 0]), array.concat(), array.stack()], "reads")
    array = tf.TensorArray(tf.float32, 3, element_shape=[2]).write(i, g.feed(g.values(2)))
    g.check(array.stack(), "items that were never written")
    array = tf.TensorArray(tf.float32, 3).scatter(g.feed(np.array([2, 0, 1], np.int32)), g.feed(g.values(3, 2)))
    g.check(array.stack(), "scatter")
    g.check(tf.TensorArray(tf.float32, 3).split(g.feed(g.values(6, 5)), [2, 2, 2]).read(1), "split")
    x = g.feed(g.values(2))
    growing = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    _, growing = tf.while_loop(lambda k, _: k < 3, lambda k, a: (k + 1, a.write(k, x * float(2))), [0, growing])
    stacked = growing.stack()
    with tf.control_dependencies([stacked]):
        closed = growing.close()
    with tf.control_dependencies([closed]):
        g.check(stacked, "an array that grows")


@group
def tf2_control(g):
    branches(g)
    loops(g)
    tensor_arrays(g)
    for index in [0, 1, 2, 3, -1]:
        x, i = g.feed([g.values(3), np.array(index, np.int32)])
        g.check(tf.switch_case(i, [lambda x=x: x + 1, lambda x=x: x * x, lambda x=x: -x]), f"case {index}")
    x = g.feed(g.values(3))
    double = tf.function(lambda y: y * 2)
    g.check(tf.function(lambda y: (double(y), double(double(y))))(x), "calls")
    g.op("DeviceIndex", device_names=["GPU", "CPU"])
    with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 9), [x]), tf.print("", end=""), tf.no_op()]):
        g.check(x + 1, "checks")


@group
def tf1_control(g):
    with tf1_control_flow():
        branches(g)
        loops(g)
        tensor_arrays(g)
    for side in [False, True]:
        if_false, if_true = g.raw("Switch", g.values(3), np.array(side))
        g.op("Merge", [if_false * 2, if_true + 1])


@group
def writes_under_control_flow(g):
    def add(handle, amount):
        return read_after(g, g.raw("AssignAddVariableOp", handle, amount), handle, tf.float32)

    def cases():
        for taken in [False, True]:
            v, x = variable(g, g.values(3)), g.feed(g.values(3))
            chosen = tf.cond(g.feed(np.array(taken)), lambda v=v, x=x: add(v, x), lambda x=x: x)
            g.check([chosen, read_after(g, chosen, v, tf.float32)], f"a write in a branch, {taken}")
        v, x, n = variable(g, g.values(3)), g.feed(g.values(3)), g.feed(np.array(4, np.int32))
        _, last = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, add(v, y)), [0, x])
        g.check([last, read_after(g, last, v, tf.float32)], "a write in a loop")

    cases()
    with tf1_control_flow():
        cases()
    v, x = variable(g, g.values(3)), g.feed(g.values(3))
    chosen = tf.switch_case(g.feed(np.array(1, np.int32)), [lambda: x, lambda: add(v, x)])
    g.check(read_after(g, chosen, v, tf.float32), "a write in a case")
    v = variable(g, g.values(3))
    g.check(tf.function(lambda: add(v, x))(), "a write in a call")


@group
def tensor_lists(g):
    floats = {"element_dtype": tf.float32}

    def stack(items, label):
        g.check(g.raw("TensorListStack", items, -1, **floats), label)

    for room in [-1, 5]:
        items = g.raw("EmptyTensorList", [-1], room, **floats)
        for _ in range(3):
            items = g.raw("TensorListPushBack", items, g.values(2))
        stack(items, "pushed")
        items, last = g.raw("TensorListPopBack", items, -1, **floats)
        g.check(last, "the item popped")
        stack(items, "popped")
        g.op("TensorListLength", items)
        g.op("TensorListElementShape", items, shape_type=tf.int64)
    x, n = g.feed([g.values(2), np.array(3, np.int32)])
    _, items = tf.while_loop(
        lambda i, _: i < n,
        lambda i, items: (i + 1, g.raw("TensorListPushBack", items, x * tf.cast(i, tf.float32))),
        [0, g.raw("EmptyTensorList", [2], 8, **floats)],
    )
    g.check([g.raw("TensorListPopBack", items, -1, **floats)[1], g.raw("TensorListLength", items)], "pushed in a loop")
    rows = g.raw("TensorListFromTensor", g.values(4, 2, 3), [2, 3])
    for length in [2, 6]:
        stack(g.raw("TensorListResize", rows, length), f"resized to {length}")
    g.op("TensorListConcatV2", rows, [2, 3], tf.constant([], tf.int64), **floats)
    g.op("TensorListGather", rows, g.indices(4, 5), -1, **floats)
    stack(g.raw("TensorListScatter", g.values(2, 3), [3, 1], [3]), "scattered")
    stack(g.raw("TensorListScatterV2", g.values(2, 3), np.array([3, 1], np.int32), [3], 5), "scattered into five")
    stack(g.raw("TensorListReserve", [2], 0, **floats), "empty")


@group
def variables(g):
    def after(op, *operands, dtype=np.float32, **attributes):
        handle = variable(g, g.values(4, 3, dtype=dtype))
        g.check(read_after(g, g.raw(op, handle, *operands, **attributes), handle, dtype), f"{op} {np.dtype(dtype)}")

    for dtype in [np.float32, np.float16, np.int64]:
        for op in ["AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp"]:
            after(op, g.values(4, 3, dtype=dtype), dtype=dtype)
        for op in ["Add", "Div", "Max", "Min", "Mul", "Sub", "Update"]:
            after(f"ResourceScatter{op}", g.indices(4, 5), g.values(5, 3, dtype=dtype, low=1), dtype=dtype)
    after("ResourceScatterAdd", g.indices(4, 2, 2), g.values())
    for op in ["Add", "Sub", "Update"]:
        after(f"ResourceScatterNd{op}", g.indices(3, 5, 2), g.values(5))
        after(f"ResourceScatterNd{op}", g.indices(3, 2, 1), g.values(2, 3))
    after("ResourceStridedSliceAssign", [0, 2], [0, 3], [2, 1], g.values(2), end_mask=1, shrink_axis_mask=2)
    table = variable(g, g.values(4, 5, 2))
    g.op("ResourceGather", table, g.indices(4, 2, 3), dtype=tf.float32)
    g.op("ResourceGather", table, g.indices(5, 4, 3), dtype=tf.float32, batch_dims=1)
    g.op("ResourceGatherNd", table, g.indices(4, 3, 2), dtype=tf.float32)
    g.op("VariableShape", table)
    g.op("VarIsInitializedOp", table)
    g.op("VarIsInitializedOp", g.raw("VarHandleOp", dtype=tf.float32, shape=[], shared_name="never_set"))
    generator = variable(g, np.array([-300, 4, 5]))
    before = g.raw("RngReadAndSkip", generator, 1, np.array(3, np.uint64))
    g.check([before, read_after(g, before, generator, tf.int64)], "RngReadAndSkip")

    def reference(op="VariableV2"):
        return g.raw("Assign", g.raw(op, shape=[4, 3], dtype=tf.float32), g.values(4, 3))

    g.op("AssignAdd", reference("Variable"), g.values(4, 3))
    g.op("AssignSub", reference(), g.values(4, 3))
    for op in ["ScatterAdd", "ScatterSub", "ScatterUpdate"]:
        g.op(op, reference(), g.indices(4, 2), g.values(2, 3))
    for taken in [False, True]:
        target, x = reference(), g.feed(g.values(4, 3))
        with tf1_control_flow():
            chosen = tf.cond(g.feed(np.array(taken)), lambda t=target, x=x: v1.assign_add(t, x) * 2, lambda x=x: x)
        with tf.control_dependencies([chosen]):
            g.check([chosen, target + 0], f"a reference written in a branch, {taken}")


@group
def tables(g):
    for kind, fill, count, key_type, value_type in [
        ("HashTableV2", "InitializeTableV2", 5, np.int32, np.float32),
        ("HashTableV2", "LookupTableImportV2", 300, np.int64, np.int64),
        ("MutableHashTableV2", "LookupTableImportV2", 40, np.int64, np.float32),
    ]:
        keys = (g.random.permutation(3 * count)[:count] - count).astype(key_type)
        table = g.raw(kind, key_dtype=key_type, value_dtype=value_type, shared_name=f"table{count}")
        g.setup.append(g.raw(fill, table, tf.constant(keys), tf.constant(g.values(count, dtype=value_type, high=99))))
        wanted = np.stack([keys, keys + 1, keys * 3])
        g.op("LookupTableFindV2", table, wanted, g.values(dtype=value_type))
        g.op("LookupTableSizeV2", table)
