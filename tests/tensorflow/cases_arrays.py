import itertools

import numpy as np
import tensorflow as tf
from differential import BFLOAT16, group, v1

MOVED = (np.float32, np.float16, np.int8, np.int64, bool, np.complex64)


@group
def constants_and_shapes(g):
    for dtype in [*MOVED, np.float64, np.uint16, np.uint32, np.uint64, BFLOAT16, np.complex128]:
        for array in [g.values(2, 3, dtype=dtype), g.values(dtype=dtype)]:
            g.check(tf.constant(array), f"Const {array.dtype}")
    g.check(v1.constant([1.0, 2.0], shape=[2, 3]) + g.feed(g.values(3)), "a constant whose last value repeats")
    g.check(tf.constant(7, shape=[40, 3]), "a splat")
    for shape in [(), (3,), (2, 0, 4)]:
        x = g.values(*shape)
        for op in ["Identity", "OnesLike", "PreventGradient", "Rank", "Shape", "Size", "Snapshot", "StopGradient"]:
            g.op(op, x)
        g.op("ZerosLike", g.values(*shape, dtype=np.int16))
        g.op("Shape", x, out_type=tf.int64)
        g.op("Size", x, out_type=tf.int64)
        g.op("CheckNumerics", x, message="")
        g.op("EnsureShape", x, shape=shape)
        g.op("PlaceholderWithDefault", x, shape=None)
        g.op("Fill", tf.shape(g.feed(x)), g.values(dtype=np.int64))
        g.op("Empty", tf.shape(g.feed(x)), dtype=tf.float32, init=True)
    g.op("ShapeN", [g.values(2, 3), g.values(4)])
    g.op("IdentityN", [g.values(2), g.values(3, dtype=np.int32)])
    g.op("BroadcastArgs", g.raw("Shape", g.values(2, 1, 3)), [4, 1])
    g.op("BroadcastTo", g.values(3, 1), [2, 3, 4])
    g.op("BroadcastTo", g.values(dtype=bool), [0, 2])
    for bounds in [(0, 5, 1), (3, 18, 4), (5, -2, -3), (2, 2, 1), (0.5, 2.2, 0.25), (1.0, -1.0, -0.3)]:
        g.op("Range", *bounds)
    g.op("Where", tf.range(g.raw("Size", g.values(2, 4))) > 2)
    g.op("Range", 1, g.raw("Size", g.values(2, 4)), 3)
    start = g.feed(g.values(dtype=np.int64))
    g.op("Range", start, start + 7, tf.constant(2, tf.int64))
    for count in [1, 2, 7]:
        g.op("LinSpace", g.values(), g.values(), count)


@group
def rearrangements(g):
    for dtype in MOVED:
        x = g.values(2, 3, 4, dtype=dtype)
        g.op("Reshape", x, [4, -1])
        g.op("Transpose", x, [2, 0, 1])
        g.op("ConcatV2", [x, g.values(2, 5, 4, dtype=dtype), g.values(2, 0, 4, dtype=dtype)], -2)
        g.op("Tile", x, [2, 1, 3])
        g.op("ReverseV2", x, [0, -1])
        g.op("Pad", x, [[0, 0], [2, 1], [0, 3]])
    x = g.values(2, 3, 4)
    g.op("Reshape", g.values(0, 6), [-1, 3])
    g.op("Reshape", g.values(0, 6), [0, -1])
    g.op("Reshape", g.values(1, 1), tf.constant([], tf.int32))
    g.op("Reshape", g.values(6, 5), [-1, 3, 5])
    for axis in [0, 1, -1, -3]:
        g.op("ExpandDims", x, axis)
        g.op("Pack", [x, g.values(2, 3, 4)], axis=axis)
        g.op("Unpack", x, num=x.shape[axis], axis=axis)
        g.op("Concat", axis, [x, g.values(2, 3, 4)])
    g.op("Pack", [g.values(), g.values()])
    for axes in [[], [0], [-2, 0]]:
        g.op("Squeeze", g.values(1, 3, 1, 2), axis=axes)
    g.op("Split", -1, x, num_split=2)
    g.op("Split", 0, g.values(0, 2), num_split=3)
    g.op("SplitV", x, [1, -1, 0], 2, num_split=3)
    g.op("SplitV", x, [2, 1], -2, num_split=2)
    g.op("Tile", g.values(1, 2), [3, 0])
    g.op("Reverse", x, [True, False, True])
    g.op("PadV2", x, [[1, 0], [0, 0], [2, 2]], g.values())
    g.op("Pad", g.values(0, 2), [[1, 1], [0, 0]])
    g.op("MirrorPad", x, [[1, 0], [2, 2], [0, 3]], mode="REFLECT")
    g.op("MirrorPad", x, [[2, 0], [1, 3], [0, 4]], mode="SYMMETRIC")
    g.op("Roll", x, [1, -5, 2], [1, -1, 1])
    g.op("Roll", x, np.array([7, -1], np.int32), [0, 2])
    g.op("Roll", g.values(0, 2), 1, 0)
    for op, shape in [("DepthToSpace", (2, 3, 5, 8)), ("SpaceToDepth", (2, 4, 6, 3))]:
        image = g.feed(g.values(*shape))
        g.op(op, image, block_size=2)
        first = g.raw(op, tf.transpose(image, [0, 3, 1, 2]), block_size=2, data_format="NCHW")
        g.check(first, f"{op} NCHW", tf.transpose(g.raw(op, image, block_size=2), [0, 3, 1, 2]))
    g.op("SpaceToBatch", g.values(2, 3, 5, 2), [[1, 0], [2, 1]], block_size=2)
    g.op("BatchToSpace", g.values(8, 2, 3, 2), [[1, 0], [2, 1]], block_size=2)
    g.op("SpaceToBatchND", g.values(2, 7, 2), [3], [[1, 1]])
    g.op("SpaceToBatchND", g.values(2, 4, 5, 2, 3), [2, 3, 1], [[0, 0], [1, 0], [0, 0]])
    g.op("BatchToSpaceND", g.values(12, 2, 3, 2), [2, 3], [[0, 1], [2, 0]])


@group
def slices(g):
    s = np.s_
    for key in [s[1], s[-1, 2], s[1:], s[:-1, 2:100], s[::2, ::-1], s[..., 1:5:3], s[None, :, None, 2], s[3:1],
                s[-2:, ..., None], s[:, 4:0:-2], s[:, -1:-9:-1], s[:, :, -100:2], s[:, 9::-3],
                s[:, :-2:-1]]:  # fmt: skip
        g.check(g.feed(g.values(4, 5, 6))[key], f"x[{key}]")
        x = g.feed(g.values(4, 5, 6))
        cut = x[key].op
        masks = {name: cut.get_attr(name) for name in cut.node_def.attr if name.endswith("_mask")}
        g.op("TensorStridedSliceUpdate", x, *cut.inputs[1:], g.values(*cut.outputs[0].shape), **masks)
    x = g.feed(g.values(4, 9, dtype=np.int16))
    g.check(x[:, 2:] - x[:, :-2], "differences")
    for position in [2, -4]:
        x, i = g.feed([g.values(4, 9), np.array(position, np.int32)])
        g.check([x[i], x[:, i], x[:, i : i + 3], x[1:, i : i + 3 : 2]], f"slices at a fed {position}")
    x, i = g.feed([g.values(4, 9), np.array(1, np.int32)])
    g.check(x[:, 3 * i : 3 * (i + 1)], "a block at a fed position")
    g.op("Slice", g.values(4, 5, 6), [1, 0, 2], [2, -1, 3])
    g.op("Slice", g.values(4, 5, dtype=bool), [4, 0], [-1, 2])
    g.op("Slice", g.values(4, 5, 6), np.array([1, 0, 3], np.int32), [2, 5, 3])


@group
def gathers(g):
    for dtype in MOVED:
        g.op("Gather", g.values(5, 3, dtype=dtype), g.indices(5, 2, 4, dtype=np.int64))
    data = g.values(3, 4, 5, 2)
    for axis, shape in itertools.product([0, 2, -1], [(), (6,), (0,)]):
        g.op("GatherV2", data, g.indices(data.shape[axis], *shape), axis)
    g.op("GatherV2", data, [2, 0], 1)
    for axis, batch_dims, shape in [(1, 1, (3,)), (2, 1, (3, 7)), (2, 2, (3, 4, 6)), (3, -1, (3, 4, 6))]:
        g.op("GatherV2", data, g.indices(2, *shape), axis, batch_dims=batch_dims)
    for shape in [(2,), (6, 1), (6, 7, 3), (6, 4), (6, 0), (0, 2)]:
        g.op("GatherNd", data, g.indices(2, *shape))
    g.op("GatherNd", data, g.values(9, 2, dtype=np.int32, low=-1, high=5), bad_indices_policy="IGNORE")
    for axis, dtype in [(-1, np.int32), (0, np.int64), (1, np.uint8)]:
        g.op("OneHot", g.values(3, 4, dtype=dtype, low=-1, high=7), 5, g.values(), g.values(), axis=axis)
    g.op("OneHot", g.indices(3), 3, True, False)
    g.op("ReverseSequence", data, np.array([0, 5, 2], np.int32), seq_dim=2)
    g.op("ReverseSequence", data, np.array([3, 1, 2, 0], np.int64), seq_dim=0, batch_dim=1)
    g.op("InvertPermutation", g.random.permutation(9).astype(np.int32))


@group
def scatters(g):
    for shape, rest in [((7, 1), (4, 2)), ((2, 5, 2), (2,)), ((6, 3), ()), ((0, 1), (4, 2))]:
        indices = g.indices(2, *shape)
        for dtype in [np.float32, np.int32]:
            updates = g.values(*shape[:-1], *rest, dtype=dtype)
            g.op("ScatterNd", indices, updates, [3, 4, 2])
            for op in ["Add", "Max", "Min", "Sub", "Update"]:
                g.op(f"TensorScatter{op}", g.values(3, 4, 2, dtype=dtype), indices, updates)
    g.op("ScatterNd", g.indices(6, 9, 1), g.values(9), [4], bad_indices_policy="IGNORE")
    for op, dtype in itertools.product(["Max", "Min", "Prod", "Sum"], [np.float32, np.float16, np.int32]):
        g.op(f"UnsortedSegment{op}", g.values(2, 4, 3, dtype=dtype), g.values(2, 4, dtype=np.int32, low=-1), 5)
        operands = g.feed([g.values(6, 2, dtype=dtype), np.array([0, 0, 1, 3, 3, 3], np.int64), 6])
        g.check(g.raw(f"Segment{op}V2", *operands), oracle=g.raw(f"UnsortedSegment{op}", *operands))
    g.op("UnsortedSegmentSum", g.values(0, 3), g.indices(2, 0), 2)
    g.op("Bincount", g.indices(7, 20), 5, g.values(20))
    g.op("DenseBincount", g.indices(7, 20), 9, tf.zeros([0], tf.int64))
    g.op("DenseBincount", g.indices(7, 3, 6), 5, g.values(3, 6))
    g.op("DenseBincount", g.indices(7, 3, 6), 5, tf.zeros([0]), binary_output=True)
    g.op("DynamicStitch", [2, [0, 3], [[1, 0]]], [g.values(3), g.values(2, 3), g.values(1, 2, 3)])
    g.op("ParallelDynamicStitch", [[2, 0], [1]], [g.values(2), g.values(1)])
    g.op("SparseToDense", np.array([[0, 1], [2, 0], [2, 3]], np.int32), [3, 4], g.values(3), g.values())
    g.op("SparseToDense", np.array([1, 4], np.int32), [6], g.values(), 0.0)
    g.op("SparseToDense", np.array(2, np.int32), [3], 5, -1)


@group
def orderings(g):
    for dtype, (shape, k) in itertools.product(
        [np.float32, np.float64, np.float16, np.int8, np.int64, np.uint32], [((40,), 40), ((2, 3, 9), 4), ((2, 5), 1)]
    ):
        ties = np.dtype(dtype).kind != "f" and k < shape[-1]
        distinct = g.random.permutation(np.prod(shape)).reshape(shape) - (0 if dtype is np.uint32 else 20)
        g.op("TopKV2", g.values(*shape, dtype=dtype) if ties else distinct.astype(dtype), k)
    g.op("TopKV2", np.array([1, -np.inf, -0.0, np.inf, 0.0, -2], np.float32), 5, index_type=tf.int64)
    g.op("TopKV2", g.values(3, 4), 0)
    g.check([tf.sort(g.feed(g.values(3, 8)), axis=0), tf.argsort(g.feed(g.values(3, 8)))], "sort")
    for count in [0, 1, 7, 33, 200]:
        boundaries = np.sort(np.round(g.values(count), 1))
        values = np.concatenate([boundaries[:9], g.values(20), np.float32([np.nan, np.inf, -np.inf])])
        g.op("Bucketize", values, boundaries=boundaries.tolist())
        g.op("Bucketize", g.values(2, 9, dtype=np.int64), boundaries=boundaries.tolist())
        table = np.sort(g.values(3, count, dtype=np.int32, low=-9, high=9))
        g.op("LowerBound", table, g.values(3, 11, dtype=np.int32, low=-11, high=11))
        g.op("UpperBound", table.astype(np.float32), np.round(g.values(3, 11) * 4), out_type=tf.int64)


@group
def diagonals(g):
    for shape in [(3,), (2, 3)]:
        g.op("Diag", g.values(*shape))
        g.op("DiagPart", g.values(*shape, *shape))
        g.op("MatrixDiag", g.values(*shape, dtype=np.int32))
    g.op("MatrixDiagPart", g.values(2, 3, 5))
    g.op("MatrixSetDiag", g.values(2, 5, 3), g.values(2, 3))
    for lower, upper in [(0, -1), (-1, 0), (1, 2), (0, 0)]:
        g.op("MatrixBandPart", g.values(2, 4, 5), np.array(lower), np.array(upper))
    variants = [("V2", {}), ("V3", {}), *(("V3", {"align": a}) for a in ["LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"])]
    for (version, attributes), k in itertools.product(variants, [1, [-2, 1], [1, 3], [-2, -1]]):
        matrices = g.values(2, 4, 5)
        packed = g.raw(f"MatrixDiagPart{version}", matrices, k, g.values(), **attributes)
        g.check(packed, f"MatrixDiagPart{version} {k} {attributes}")
        g.op(f"MatrixSetDiag{version}", matrices, g.values(*packed.shape), k, **attributes)
        for rows, columns in [(-1, -1), (4, 5)]:
            g.op(f"MatrixDiag{version}", g.values(*packed.shape), k, rows, columns, g.values(), **attributes)
