"""Each function adds its cases to one model."""

import numpy as np


def rearrangements(g, dtype):
    x = g.random(dtype, 2, 4, 6, 4)
    y = g.random(dtype, 2, 4, 6, 4, q=x.q)
    g.case("RESHAPE", x, [4, -1, 3])
    g.case("RESHAPE", x, newShape=[-1, 8])
    g.case("SQUEEZE", g.random(dtype, 1, 3, 1, 2))
    g.case("SQUEEZE", g.random(dtype, 1, 3, 1, 2), squeezeDims=[-2])
    g.case("EXPAND_DIMS", x, -2)
    g.case("TRANSPOSE", x, [2, 0, -1, 1])
    g.case("CONCATENATION", x, y, x, axis=-2)
    g.case("PACK", x, y, valuesCount=2, axis=-1)
    g.case("UNPACK", x, num=2, axis=0, count=2)
    g.case("SPLIT", -2, x, to=dtype, q=x.q, numSplits=2, count=2)
    g.case("SPLIT_V", x, [1, -1, 2], 1, numSplits=3, count=3)
    margins = [[0, 0], [1, 2], [3, 0], [0, 1]]
    g.case("PAD", x, margins)
    g.case("PADV2", x, margins, g.random(dtype, 1, q=x.q))
    for mode in (0, 1):
        g.case("MIRROR_PAD", x, margins, mode=mode)
    g.case("TILE", x, [1, 2, 1, 3])
    g.case("REVERSE_V2", x, [1, 2])
    g.case("BROADCAST_TO", g.random(dtype, 3, 1), [2, 3, 4])
    g.case("DEPTH_TO_SPACE", x, blockSize=2)
    g.case("SPACE_TO_DEPTH", x, blockSize=2)
    g.case("SPACE_TO_BATCH_ND", x, [2, 3], [[1, 1], [0, 3]])
    g.case("SPACE_TO_BATCH_ND", g.random(dtype, 2, 5, 3), [2], [[0, 1]])
    g.case("BATCH_TO_SPACE_ND", x, [1, 2], [[0, 1], [2, 1]])
    g.case("MATRIX_DIAG", g.random(dtype, 2, 3))
    g.case("MATRIX_SET_DIAG", x, g.random(dtype, 2, 4, 4, q=x.q))
    g.case("MATRIX_SET_DIAG", g.random(dtype, 2, 5, q=x.q), g.random(dtype, 2, q=x.q))


def sizes_from_data(g):
    for size in (0, 30):
        g.case("WHERE", g.rng.random((size, 2)) < 0.5, to="int64")
        for dtype in ("float32", "int8", "int64"):
            g.case("UNIQUE", g.rng.integers(0, 9, size).astype(dtype), to=[dtype, "int32"], count=2, idxOutType=2)
    g.case("SEGMENT_SUM", g.random("float32", 6, 3), np.int32([0, 0, 1, 2, 2, 2]))
    g.case("TOPK_V2", g.random("float32", 2, 6), np.int32(3), to=["float32", "int32"], count=2)
    boxes, scores = g.random("float32", 30, 4), g.rng.random(30, np.float32)
    limits = [12, g.const(np.float32(0.2)), g.const(np.float32(0.3))]
    g.case("NON_MAX_SUPPRESSION_V4", boxes, scores, *limits, to="int32", count=2)
    for sigma in (0, 0.5):
        softness = g.const(np.float32(sigma))
        g.case("NON_MAX_SUPPRESSION_V5", boxes, scores, *limits, softness, to=["int32", "float32", "int32"], count=3)


def real_rearrangements(g):
    rearrangements(g, "float32")
    x = g.random("float32", 2, 4, 3)
    g.case("SHAPE", x, to="int32", outType=2)
    g.case("SHAPE", x, to="int64", outType=4)
    g.case("RANK", x, to="int32")
    g.case("BROADCAST_ARGS", g.op("SHAPE", x, to="int32", outType=2), [5, 1, 4, 1])
    g.case("RESHAPE", g.random("int64", 1, 1), newShape=[0])
    for dtype in ("float32", "int64", "bool"):
        g.case("FILL", [2, 3], g.random(dtype), to=dtype)
    g.case("RANGE", 9, -4, -3)
    g.case("RANGE", *(g.const(np.float32(bound)) for bound in (0.5, 4, 0.75)))
    start = g.random("int32")
    g.case("RANGE", start, g.op("ADD", start, 7), 2)


def quantized_rearrangements(g):
    rearrangements(g, "int8")
    g.case("CONCATENATION", g.random("uint8", 3, 90), g.random("uint8", 2, 90), q=g.affine("uint8"), axis=0)
    g.case("PAD", g.random("uint8", 3, 2), [[1, 0], [1, 1]])


def slices(g):
    x = g.random("float32", 4, 5, 6)
    g.case("SLICE", x, [1, 0, 2], [2, -1, 3])
    g.case("SLICE", x, np.int32([1, 2, 0]), [3, 2, 6])
    g.case("SLICE", g.random("int8", 7), g.const(np.int64([2])), g.const(np.int64([-1])))
    for begin, end, steps, masks in (
        ([1, -4, 0], [3, 100, -1], [1, 2, 3], {}),
        ([-1, 4, 0], [0, -100, 0], [-1, -2, -1], {"beginMask": 4, "endMask": 4}),
        ([2, -1], [3, 0], [1, 1], {"shrinkAxisMask": 3}),
        ([2, 3], [3, 4], [1, 1], {"shrinkAxisMask": 3, "beginMask": 2}),
        ([0, 0, 1], [0, 0, 5], [1, 1, 2], {"ellipsisMask": 1, "newAxisMask": 2}),
        ([3, 0, 0], [1, 5, 6], [1, 1, 1], {}),
        ([1, -3, 2], [2, 2, 3], [1, 1, 1], {"offset": True}),
    ):
        g.case("STRIDED_SLICE", x, begin, end, steps, **masks)
    g.case("STRIDED_SLICE", x, np.int32([-2]), [0], [1], shrinkAxisMask=1)
    for shape, starts in (
        ((2, 5, 3), [1, 0, 2]),
        ((4, 2, 6), [3, 9, -1]),
        ((4, 5, 6), [1, 1, 1]),
        ((4, 5, 1), [0, 0, -3]),
    ):
        g.case("DYNAMIC_UPDATE_SLICE", x, g.random("float32", *shape), np.int32(starts))


def lookups(g):
    def positions(extent, *shape, dtype="int32"):
        return g.rng.integers(0, extent, shape).astype(dtype)

    for dtype in ("float32", "int8", "int64"):
        x = g.random(dtype, 3, 5, 4)
        g.case("GATHER", x, positions(3, 2, 2))
        g.case("GATHER", x, positions(4, dtype="int64"), axis=-1)
        g.case("GATHER", x, positions(4, 3, 6), axis=2, batchDims=1)
        g.case("GATHER_ND", x, positions(3, 4, 2))
        g.case("SCATTER_ND", positions(3, 9, 2), g.values(dtype, 9, 2) // 8, [3, 4, 2], to=dtype)
        g.case(
            "ONE_HOT", np.int32([[0, 3], [-1, 4]]), 4, g.values(dtype), g.values(dtype), to=dtype, axis=-1 if x.q else 1
        )
        g.case("SPARSE_TO_DENSE", np.int32([[0, 1], [2, 2]]), [3, 4], g.values(dtype, 2), g.values(dtype), to=dtype)
    g.case("WHERE", g.const(np.array([[True, False, True], [False, False, True]])), to="int64")
    x = g.random("float32", 6, 3)
    g.case("EMBEDDING_LOOKUP", positions(6, 9), x, to="float32")
    for scales in (0.02, np.linspace(0.01, 0.05, 6)):
        g.case("EMBEDDING_LOOKUP", positions(6, 9), g.const(g.values("int8", 6, 3), (scales, 0)), to="float32")
    g.case("REVERSE_SEQUENCE", x, np.int32([6, 0, 3]), seqDim=0, batchDim=1)
    g.case("REVERSE_SEQUENCE", x, positions(4, 6, dtype="int64"), seqDim=1, batchDim=0)
    for dtype in ("float32", "int32"):
        x = g.random(dtype, 6, 3)
        g.case("SEGMENT_SUM", x, [0, 0, 1, 2, 2, 2])
        for kind in ("SUM", "PROD", "MAX", "MIN"):
            g.case("UNSORTED_SEGMENT_" + kind, x, np.int32([2, 0, -1, 2, 1, 0]), [3])
    for dtype in ("float32", "float64", "int32", "int64"):
        for count in (4, 99):
            boundaries = np.sort(g.rng.integers(-9, 9, count) / 2).tolist()
            g.case("BUCKETIZE", (g.rng.integers(-11, 11, 40) / 2).astype(dtype), to="int32", boundaries=boundaries)


GROUPS = [real_rearrangements, quantized_rearrangements, slices, lookups, sizes_from_data]
