"""Ops whose results have sizes that depend on data. Each has an empty input among its cases."""

import numpy as np
import tensorflow as tf
from differential import group


def longs(*values):
    return np.array(values, np.int64)


def sparse_parts(g, *shape, share=0.4, dtype=np.float32):
    """Indices, values and shape, as arrays."""
    indices = np.argwhere(g.random.random(shape) < share)
    return indices, g.values(len(indices), dtype=dtype, low=0, high=6), longs(*shape)


def splits_of(*counts):
    return np.cumsum([0, *counts], dtype=np.int64)


@group
def masks_from_data(g):
    for shape in [(9,), (0,), (3, 4), (2, 0, 3), (2, 3, 2)]:
        g.op("Where", g.values(*shape, dtype=bool))
    g.op("Where", np.array([0, np.nan, -0.0, 2], np.float32))
    g.op("Where", np.zeros(5, np.int64))
    for rows in [0, 7]:
        x = g.feed(g.values(rows, 3))
        keep = x[:, 0] > 0
        kept = tf.boolean_mask(x, keep)
        g.check([kept, tf.reduce_sum(kept, 0), tf.shape(kept), tf.nn.softmax(kept @ tf.constant(g.values(3, 5)))])
        g.check(tf.tensor_scatter_nd_update(x, tf.where(keep), kept * 2))
        g.check(tf.concat([kept, x, tf.boolean_mask(kept, kept[:, 1] > 0)], 0))
        g.check(tf.matmul(kept, kept, transpose_b=True))
        g.check(tf.repeat(x, g.feed(g.indices(4, rows)), axis=0))
        g.check(tf.sequence_mask(g.feed(g.indices(6, rows))))
    x = g.feed(g.values(6, 2))
    for start, end in [(2, 4), (4, 9), (8, 9), (-2, 6), (-9, -1), (3, 1)]:
        first, last = g.feed([np.array(start, np.int32), np.array(end, np.int32)])
        g.check([x[first:last], x[first : first + 3], x[last:first:-2], x[:last]], f"x[{start}:{end}]")
    for k in [0, 3, 6]:
        g.op("TopKV2", g.values(2, 6), np.array(k, np.int32))
        g.op("Slice", x, [0, 0], tf.stack([g.feed(np.array(k, np.int32)), 2]))
    g.check(tf.cond(g.feed(np.array(True)), lambda: tf.boolean_mask(x, x[:, 0] > 0), lambda: x))


@group
def distinct_elements(g):
    for dtype in [np.int8, np.int32, np.int64, np.float32]:
        for size in [0, 1, 40]:
            g.op("Unique", g.indices(9, size).astype(dtype))
    g.op("Unique", g.values(3000, dtype=np.int64, low=-900, high=900) << 32, out_idx=tf.int64)
    g.op("Unique", np.array([0, np.nan, -0.0, 1, np.nan], np.float32))
    for size in [0, 12]:
        g.op("UniqueWithCounts", g.indices(4, size))
        g.op("UniqueV2", g.indices(2, size, 2), [0])
        g.op("UniqueWithCountsV2", g.indices(2, 2, size), [1])
        g.op("ListDiff", g.indices(9, size), g.indices(9, 5))
        g.op("ListDiff", g.indices(9, 5), g.indices(9, size))


@group
def groups_by_id(g):
    for size in [0, 11]:
        x, shards = g.feed([g.values(size, 2), g.indices(3, size)])
        g.op("DynamicPartition", x, shards, num_partitions=4)
        places = tf.dynamic_partition(tf.range(tf.size(shards)), shards, 3)
        g.op("DynamicStitch", places, [part * i for i, part in enumerate(tf.dynamic_partition(x, shards, 3))])
        ids = np.sort(g.indices(8, size))
        for kind in ["Sum", "Mean", "Prod", "Max", "Min"]:
            g.op(f"Segment{kind}", g.values(size, 3), ids)
        g.op("SegmentMean", g.values(size, dtype=np.int32, low=-9, high=9), ids)
        for kind in ["Sum", "Mean", "SqrtN"]:
            g.op(f"SparseSegment{kind}", g.values(5, 3), g.indices(5, size), ids)
            g.op(f"SparseSegment{kind}WithNumSegments", g.values(5, 3), g.indices(5, size), ids, 9)
        g.op("UnsortedSegmentSum", x, shards, tf.maximum(tf.reduce_max(shards), -1) + 1)
        g.check(tf.math.bincount(shards))
    g.op("DynamicPartition", g.values(2, 3, 2), g.indices(2, 2, 3), num_partitions=2)


@group
def sparse_tensors(g):
    for share in [0, 0.4]:
        indices, values, shape = sparse_parts(g, 6, 4, share=share)
        order = g.random.permutation(len(values))
        g.op("SparseToDense", indices, shape, values, -1.0)
        g.op("SparseReshape", indices, shape, [-1, 2, 3])
        g.op("SparseReshape", indices, shape, longs(8, -1))
        g.op("SparseFillEmptyRows", indices, values, shape, 7.0)
        g.op("SparseFillEmptyRows", indices[order], values, shape, 7.0)
        g.op("RaggedFillEmptyRows", indices[:, 0].copy(), values, np.array(6), 7.0)
        g.op("SparseReorder", indices[order], values, shape)
        g.op("SparseReorder", indices[order], values, longs(6, 2**63 - 1))
        g.op("SparseSlice", indices, values, shape, [1, 1], [3, 9])
        g.op("SparseTensorDenseMatMul", indices, values, shape, g.values(4, 3))
        g.op("SparseTensorDenseMatMul", indices, values, shape, g.values(3, 6), adjoint_a=True, adjoint_b=True)
        ids = values.astype(np.int64)
        g.op("SparseBincount", indices, ids, shape, tf.constant(5, tf.int64), values)
        g.op("SparseBincount", indices, ids, shape, tf.constant(5, tf.int64), tf.zeros([0]), binary_output=True)
        places, size = g.feed([indices, shape])
        features, weights = (tf.SparseTensor(places, g.feed(x), size) for x in (ids, values + 1))
        table = tf.constant(g.values(6, 3))
        for combiner in ["sum", "mean", "sqrtn"]:
            g.check(tf.nn.embedding_lookup_sparse(table, features, None, combiner))
            g.check(tf.nn.safe_embedding_lookup_sparse(table, features, weights, combiner))
        g.check(tf.nn.safe_embedding_lookup_sparse(tf.split(table, 2), features, default_id=1))


@group
def ragged_tensors(g):
    for counts in [(), (0, 0), (2, 0, 3, 1)]:
        splits, values = splits_of(*counts), g.values(sum(counts))
        rows = tf.RaggedTensor.from_row_splits(*g.feed([values, splits]))
        g.check([rows.to_tensor(), rows.to_tensor(-1.0, shape=[None, 2]), tf.reduce_sum(rows, 1), rows.value_rowids()])
        g.op("RaggedTensorToSparse", [splits], values)
        g.op("RaggedBincount", splits, g.indices(5, sum(counts)), 4, values)
        g.op("RaggedRange", 0, np.array(counts, np.int32), 1)
        picked = g.indices(len(counts), 5 if counts else 0) if counts else np.zeros(0, np.int32)
        g.op("RaggedGather", [splits], values, picked, OUTPUT_RAGGED_RANK=1)
    outer, inner = splits_of(2, 0, 1), splits_of(1, 3, 2)
    nested = tf.RaggedTensor.from_nested_row_splits(g.feed(g.values(6, 2)), g.feed([outer, inner]))
    g.check(nested.to_tensor())
    g.check(tf.RaggedTensor.from_value_rowids(g.feed(g.values(4)), g.feed(longs(0, 0, 2, 2)), 4).to_tensor())
    g.op("RaggedTensorToSparse", [outer, inner], g.values(6))
    g.op("RaggedGather", [outer, inner], g.values(6), g.indices(3, 2, 2), OUTPUT_RAGGED_RANK=3)
    g.op("RaggedRange", g.values(5), g.values(5), np.array([0.5, -0.5, 1, -1, 0.25], np.float32))
    g.op("RaggedRange", longs(0, 0, 7), longs(2**62 + 5, 9, 7), longs(2**62 + 1, 2**63 - 1, 2))


@group
def suppressed_boxes(g):
    for count in [0, 30]:
        boxes, scores = g.values(count, 4), g.values(count, low=0, high=1)
        g.op("NonMaxSuppressionV2", boxes, scores, 50, 0.3)
        g.op("NonMaxSuppressionV3", boxes, scores, np.array(4, np.int32), 0.1, 0.4)
        for pads in [False, True]:
            g.op("NonMaxSuppressionV4", boxes, scores, 20, 0.2, 0.3, pad_to_max_output_size=pads)
        for sigma in [0.0, 0.5]:
            g.op("NonMaxSuppressionV5", boxes, scores, 20, 0.4, 0.2, sigma)
    for dtype in [np.float32, np.float16]:
        apart = (np.arange(4)[:, None] * 2 + [0, 0, 1, 1]).astype(dtype)
        g.op("NonMaxSuppressionV2", apart, np.array([1, -np.inf, np.finfo(dtype).min, -5], dtype), 4, 0.5)


@group
def sparse_arithmetic(g):
    for share in [0, 0.5]:
        parts, other = sparse_parts(g, 3, 4, 2, share=share), sparse_parts(g, 3, 2, 2)
        g.op("SparseConcat", *map(list, zip(parts, other, strict=True)), concat_dim=-2)
        for axes, keeps in [([1], False), ([0, -1], True), ([0, 1, 2], False)]:
            g.op("SparseReduceSum", *parts, axes, keep_dims=keeps)
            g.op("SparseReduceMax", parts[0], -parts[1], parts[2], axes, keep_dims=keeps)
        g.op("SparseTensorDenseAdd", *parts, g.values(3, 4, 2))
        g.op("SparseDenseCwiseAdd", *parts, g.values(3, 1, 2))
        g.op("SparseDenseCwiseMul", *parts, g.values(4, 2))
        g.op("SparseDenseCwiseDiv", *parts, g.values(1, low=1, high=3))
        g.op("SparseSoftmax", *parts)


@group
def sparse_counts(g):
    none = tf.zeros([0])
    for size in [0, 6]:
        for settings in [{"binary_output": True, "minlength": 9}, {"binary_output": False, "maxlength": 3}]:
            g.op("DenseCountSparseOutput", g.indices(5, size), none, **settings)
            g.op("DenseCountSparseOutput", g.indices(5, 3, size), none, **settings)
            g.op("RaggedCountSparseOutput", splits_of(size // 2, 0, size // 2), g.indices(5, size), none, **settings)
            parts = sparse_parts(g, 3, 4, share=size / 8, dtype=np.int64)
            g.op("SparseCountSparseOutput", *parts, none, **settings)
    g.op("DenseCountSparseOutput", g.indices(5, 3, 6), g.values(3, 6), binary_output=False)
