"""Strings, their hashes, tables and tf.Example. Each op has an empty input among its cases."""

import numpy as np
import tensorflow as tf
from cases_sparse import longs, sparse_parts, splits_of
from differential import group, v1

SENTENCES = ["The quick, brown fox!", "", "  two  spaces ", "a,b,,c,", "Größe\tund\nMaß", ",", "ONE"]


def texts(*values):
    return np.array([text.encode() for text in values], bytes)


def words(g, *shape):
    return texts("", "a", "b", "ab", "a longer word, of more than 16 bytes")[g.indices(5, *shape)]


def batches():
    return [texts(*SENTENCES), texts()]


@group
def moved_strings(g):
    x = words(g, 3, 4)
    g.op("Identity", x)
    g.op("Reshape", x, [2, -1])
    g.op("Transpose", x, [1, 0])
    g.op("ConcatV2", [x, words(g, 0, 4), tf.constant([["p", "q", "", "r"]])], 0)
    g.op("GatherV2", tf.constant(["x", "yy", ""]), g.indices(3, 5), 0)
    g.op("SelectV2", g.values(3, 4, dtype=bool), x, "other")
    g.op("Tile", x, [2, 1])
    g.op("Fill", [2], np.array(b"same"))
    g.op("Shape", x)
    g.op("Equal", x, words(g, 4))
    g.op("NotEqual", x, "")
    for size in [0, 20]:
        g.op("Unique", words(g, size))
        g.op("ListDiff", words(g, size), texts("a", ""))
        fed = g.feed(words(g, size))
        g.check(tf.boolean_mask(fed, tf.not_equal(fed, "a")))
    fed = g.feed(x)
    g.check(tf.cond(g.feed(np.array(False)), lambda: fed, lambda: fed + "!"))


@group
def hashed_strings(g):
    # Each hash takes another path for short, middling and long strings.
    every_length = np.array([bytes(g.values(size, dtype=np.uint8, low=1, high=256)) for size in range(200)], bytes)
    integers = longs(0, 7, -1, 1234567, -(2**63), 2**63 - 1, 10**15, 10**16)
    for x in [every_length, texts(), tf.as_string(g.feed(integers)), tf.as_string(g.feed(integers.astype(np.int32)))]:
        g.op("StringToHashBucket", x, num_buckets=2**62 + 1)
        g.op("StringToHashBucketFast", x, num_buckets=2**62 + 1)
        g.op("StringToHashBucketFast", x, num_buckets=1000)
        g.op("StringToHashBucketStrong", x, num_buckets=2**62 + 1, key=[133, -(2**62)])


@group
def n_grams(g):
    for counts in [(0, 0), (4, 0, 1, 2, 5)]:
        for widths in [[2], [1, 2, 3], [3, 1]]:
            g.op("StringNGrams", words(g, sum(counts)), splits_of(*counts), ", ", widths, "", "", 0, False)


@group
def crossed_features(g):
    for share in [0, 0.5]:
        (i, a, shape), (j, b, _) = sparse_parts(g, 5, 3, share=share, dtype=np.int64), sparse_parts(g, 5, 3)
        columns = [[i, j], [a, words(g, len(b))], [shape, shape], [words(g, 5, 2)]]
        hashing = {"hashed_output": True, "hash_key": 956888297470, "out_type": tf.int64, "internal_type": tf.int64}
        g.op("SparseCross", *columns, num_buckets=1000, **hashing)
        g.op("SparseCross", *columns, num_buckets=0, **hashing)
        g.op("SparseCross", [j], [words(g, len(b))], [shape], columns[3], False, 0, 0, tf.string, tf.string)
        g.op("SparseCrossV2", *columns, "-")
        g.op("SparseCrossHashed", *columns[:3], [g.indices(9, 5, 2, dtype=np.int64)], 1000, False, [1, 2])
        g.op("SparseCrossHashed", *columns, 0, True, [137, 173])
        ragged = tf.RaggedTensor.from_row_splits(*g.feed([words(g, 6), splits_of(1, 0, 2, 2, 1)]))
        inputs = [ragged, tf.SparseTensor(*g.feed([i, a, shape])), g.feed(g.indices(9, 5, 1, dtype=np.int64))]
        for crossed in [tf.ragged.cross(inputs), tf.ragged.cross_hashed(inputs, 100)]:
            g.check([crossed.values, crossed.row_splits])
    for rows in [0, 4]:
        crossed = tf.sparse.cross_hashed(g.feed([words(g, rows, 1), g.indices(9, rows, 2, dtype=np.int64)]), 50)
        g.check([crossed.indices, crossed.values, crossed.dense_shape])


@group
def edited_strings(g):
    for x in batches():
        for op in ["StringLower", "StringUpper", "StringStrip", "StringLength"]:
            g.op(op, x)
        for separator in ["", ",", "  ", ",,"]:
            g.op("StringSplitV2", x, separator)
            g.op("StringSplitV2", x, separator, maxsplit=1)
        for separator in ["", ","]:
            g.op("StringSplitV2", x, separator, maxsplit=0)
        for delimiters in ["", " ,"]:
            for skips in [False, True]:
                g.op("StringSplit", x, delimiters, skip_empty=skips)
        g.op("StringJoin", [x, "and", x[::-1].copy()], separator=", ")
        g.op("StringJoin", [x, x])
        g.op("ReduceJoin", x, [0], separator="|")
        g.op("StaticRegexReplace", x, pattern=r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']', rewrite="")
        g.op("StaticRegexReplace", x, pattern="[[:punct:]]", rewrite=" ")
        g.op("Substr", x, 0, 3)
    for axes in [[1], [0, 1], [1, 0]]:
        g.op("ReduceJoin", words(g, 2, 3), axes, separator="-", keep_dims=len(axes) == 1)
    g.op("Substr", texts("hello", "world", "abc"), np.array([1, -2, 3], np.int32), np.array([9, 1, -1], np.int32))


@group
def numbers_as_text(g):
    floats = np.array([0, -0.0, 0.5, 1.5, 2.5, -1e-7, 0.1, 123456.789, 3e38, 1e-45, np.inf, -np.inf, np.nan])
    for dtype in [np.float32, np.float64]:
        for x in [floats.astype(dtype), g.values(50, dtype=dtype) * 100, g.values(0, dtype=dtype)]:
            for attributes in [{}, {"precision": 0}, {"precision": 20}, {"precision": 2, "width": 9, "fill": "0"}]:
                g.op("AsString", x, **attributes)
    for dtype in [np.int8, np.int32, np.int64, np.uint8, np.uint64]:
        limits = np.iinfo(dtype)
        g.op("AsString", np.array([limits.min, 0, 42, limits.max], dtype))
    g.op("AsString", longs(-5, 5, 123456), width=4, fill="0")
    g.op("AsString", longs(-5, 5, 123456), width=4)
    g.op("AsString", g.values(4, dtype=bool))
    decimals = [
        "0",
        "-0",
        " 1.5 ",
        "+.5",
        "5.",
        "1e3",
        "1E-45",
        "16777217",
        "1e39",
        "4.9e-324",
        "inf",
        "-INF",
        "-Infinity",
        "nan",
        "0x1F",
    ]
    decimals += [repr(float(x)) for x in g.values(60, dtype=float) * 10.0 ** g.values(60, dtype=int, low=-30, high=30)]
    for x in [texts(*decimals), texts()]:
        for dtype in [tf.float32, tf.float64]:
            g.op("StringToNumber", x, out_type=dtype)
    g.op("StringToNumber", texts("0", "-2147483648", "2147483647", " 12 ", "+7", "007"), out_type=tf.int32)
    g.op("StringToNumber", texts("-9223372036854775808", "9223372036854775807"), out_type=tf.int64)


@group
def tables_of_any_kind(g):
    def static(keys, values, default):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)

    keys = g.random.permutation(5000)[:3000] << 20
    by_word = static(["a", "", "ab", "zz"], longs(3, 2, 1, 0), -1)
    by_number = static(keys, g.values(3000), 9.0)
    names = static(longs(1, 2, 4), ["one", "two", "four"], "many")
    buckets = tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], longs(0, 1)), 7)
    for size in [0, 30]:
        g.check(by_word.lookup(g.feed(words(g, size, 2))))
        g.check(by_number.lookup(g.feed(g.indices(5000, size * 30, dtype=np.int64) << 20)))
        g.check(names.lookup(g.feed(g.indices(6, size, dtype=np.int64))))
        g.check(static(["a", "b"], ["x", "yy"], "?").lookup(g.feed(words(g, size))))
        g.check(buckets.lookup(g.feed(words(g, size))))
    g.check([by_word.size(), by_number.size()])
    g.setup.append(v1.tables_initializer())


def example(**features):
    """The last byte is not 0, which an array of NumPy's would drop."""

    def feature(values):
        if values is None:
            return tf.train.Feature()
        if values.dtype.kind == "S":
            return tf.train.Feature(bytes_list={"value": values.tolist()})
        return tf.train.Feature(**{"float_list" if values.dtype.kind == "f" else "int64_list": {"value": values}})

    record = tf.train.Example(features={"feature": {name: feature(values) for name, values in features.items()}})
    return (
        record.SerializeToString(True)
        + tf.train.Example(features={"feature": {"end": feature(texts("."))}}).SerializeToString()
    )


FEATURES = {
    "age": tf.io.FixedLenFeature([], tf.float32, 30),
    "pair": tf.io.FixedLenFeature([2], tf.int64),
    "city": tf.io.FixedLenFeature([], tf.string, "nowhere"),
    "clicks": tf.io.VarLenFeature(tf.int64),
    "tags": tf.io.VarLenFeature(tf.string),
    "steps": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True, default_value=-1),
}
RAGGED_FEATURES = {"prices": tf.io.RaggedFeature(tf.float32), "words": tf.io.RaggedFeature(tf.string)}


def records(g, count):
    def record():
        def length():
            return int(g.indices(4))

        optional = {
            "age": g.values(1),
            "city": words(g, 1),
            "clicks": g.values(length(), dtype=np.int64, low=-(2**63), high=2**63 - 1),
            "tags": words(g, length()),
            "steps": g.values(2 * length()),
            "prices": g.values(length()),
            "words": words(g, length()),
            "unread": g.values(3),
        }
        kept = {name: values if g.values() < 2 else None for name, values in optional.items() if g.values() < 2}
        return example(pair=g.indices(300, 2), **kept)

    return np.array([record() for _ in range(count)], bytes)


@group
def parsed_examples(g):
    for count in [0, 12]:
        serialized = g.feed(records(g, count))
        g.check(tf.nest.flatten(tf.io.parse_example(serialized, FEATURES | RAGGED_FEATURES), expand_composites=True))
        g.op(
            "ParseExample",
            serialized,
            tf.constant([], tf.string),
            ["tags"],
            ["age"],
            [tf.constant(1.0)],
            [tf.string],
            [[]],
        )
    for record in records(g, 3):
        one = g.feed(np.array(record))
        g.check(tf.nest.flatten(tf.io.parse_single_example(one, FEATURES), expand_composites=True))
        g.op("ParseSingleExample", one, [tf.constant(1.0)], 1, ("clicks",), ("age",), [tf.int64], [[]])
