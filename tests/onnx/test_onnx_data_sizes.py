"""Ops whose results have sizes that depend on data, each compiled once with open axes."""

import numpy as np
import pytest
from harness import ingot
from onnx_models import check_compiled_once, check_op, floats, graph, node, port, save

RANDOM = np.random.default_rng(0)
SIZES = (0, 1, 37)


def check_at_each_size(folder, nodes, inputs_for, outputs="y", sizes=SIZES, **constants):
    """An axis is open if it is 37 long in the last call."""
    ports = [
        port(name, ["n" if size == 37 else size for size in x.shape], x.dtype) for name, x in inputs_for(37).items()
    ]
    model = save(folder, graph(nodes, ports, outputs, **constants))
    library = check_compiled_once(model, [inputs_for(size) for size in sizes])
    library.survive_wild_bits(inputs_for(37))


def test_non_zero_and_compress(tmp_path):
    nodes = [node("NonZero", "x"), node("Compress", "x,mask", "z", axis=0), node("Compress", "x,mask", "w")]
    check_at_each_size(tmp_path, nodes, lambda n: {"x": np.trunc(floats(n, 3)), "mask": floats(n) > 0}, "y,z,w")


@pytest.mark.parametrize("attributes", [{}, {"sorted": 0}, {"axis": 0}, {"axis": 0, "sorted": 0}])
def test_unique(attributes, tmp_path):
    nodes = [node("Unique", "x", "y,a,b,c", **attributes)]
    check_at_each_size(tmp_path, nodes, lambda n: {"x": RANDOM.integers(-1, 3, [n, 2])}, "y,a,b,c")


def test_a_range_between_int64s_that_float64_cannot_tell_apart(tmp_path):
    ends = [node("ReduceMin", "x", "start", keepdims=0), node("ReduceMax", "x", "limit", keepdims=0)]
    nodes = [*ends, node("Range", "start,limit,one")]
    check_at_each_size(tmp_path, nodes, lambda n: {"x": 2**60 + np.arange(n)}, sizes=(1, 4, 37), one=np.int64(1))


def test_bounds_and_counts_from_data(tmp_path):
    nodes = [
        node("ReduceMax", "k", "most", keepdims=0),
        node("Range", "zero,most,one"),
        node("Slice", "x,k,end", "z"),
        node("TopK", "x,k", "w,places"),
    ]
    constants = {"zero": np.int64(0), "one": np.int64(1), "end": np.int64([-2])}
    check_at_each_size(
        tmp_path, nodes, lambda n: {"x": floats(n), "k": np.int64([n // 2])}, "y,z,w,places", **constants
    )


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression(centred, tmp_path):
    nodes = [node("NonMaxSuppression", "boxes,scores,most,overlap,least", center_point_box=centred)]
    limits = {"most": np.int64([9]), "overlap": np.float32([0.2]), "least": np.float32([-0.5])}
    check_at_each_size(tmp_path, nodes, lambda n: {"boxes": abs(floats(2, n, 4)), "scores": floats(2, 3, n)}, **limits)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align(mode, ratio, tmp_path):
    def inputs_for(n):
        corners = np.sort(RANDOM.uniform(-2, 20, [n, 2, 2]), 1).reshape(n, 4).astype(np.float32)
        return {"x": floats(2, 3, 8, 9), "regions": corners, "image": RANDOM.integers(0, 2, n)}

    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio, "mode": mode}
    check_at_each_size(tmp_path, [node("RoiAlign", "x,regions,image", **attributes)], inputs_for)


def test_determinants(tmp_path):
    check_at_each_size(tmp_path, [node("Det", "x")], lambda n: {"x": floats(n, 3, 3)})
    check_op(tmp_path, "Det", [np.float32([[[0, 1], [2, 0]], [[1, 2], [2, 4]], [[0, 0], [0, 0]]])])


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_n_grams(mode, tmp_path):
    pool = {
        "pool_int64s": [1, 2, 0, 1, 1, 0, 2, 2, 0, 1, 2],
        "ngram_counts": [0, 2, 8],
        "ngram_indexes": [5, 0, 1, 2, 4, 3],
    }
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    nodes = [node("TfIdfVectorizer", "x", mode=mode, weights=[0.5, 1, 2, 3, 4, 5.0], **pool, **lengths)]
    check_at_each_size(tmp_path, nodes, lambda n: {"x": RANDOM.integers(0, 4, [2, n])})


def test_deformed_convolution(tmp_path):
    def inputs_for(n):
        return {"x": floats(n, 4, 6, 5), "offsets": floats(n, 24, 3, 4), "mask": floats(n, 12, 3, 4)}

    attributes = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 1, 1, 0], "dilations": [1, 2]}
    nodes = [node("DeformConv", "x,w,offsets,b,mask", **attributes)]
    check_at_each_size(tmp_path, nodes, inputs_for, w=floats(6, 2, 3, 2), b=floats(6))


def test_a_mapped_sequence(tmp_path):
    body = graph([node("Mul", "item,scale", "scaled")], [port("item"), port("scale")], "scaled", "body")
    nodes = [
        node("SequenceConstruct", "x,x,w", "items"),
        node("SequenceMap", "items,w", "mapped", body=body),
        node("ConcatFromSequence", "mapped", axis=0),
    ]
    model = graph(nodes, [port("x", ["n", 2])], w=floats(1, 2))
    model.node[1].attribute[0].g.output[0].CopyFrom(port("scaled"))
    check_compiled_once(save(tmp_path, model), [{"x": floats(n, 2)} for n in SIZES])


@pytest.mark.parametrize("kind", ["random", "ascending", "ties"])
def test_the_best_of_a_long_row(kind, tmp_path):
    def row(n):
        return {"random": floats(2, n), "ascending": np.sort(floats(2, n)), "ties": np.round(floats(2, n)) + 0}[kind]

    model = save(
        tmp_path, graph([node("TopK", "x,k", "y,places")], [port("x", [2, "n"])], "y,places", k=np.int64([250]))
    )
    check_compiled_once(model, [{"x": row(n)} for n in (257, 281, 282, 283, 5000)])


def test_bags_from_a_table_whose_rows_are_fetched_ahead(tmp_path):
    def inputs_for(n):
        return {"ids": RANDOM.integers(0, 200_000, n), "bags": RANDOM.integers(0, 5, [n, 1]), "start": floats(5, 24)}

    nodes = [node("Gather", "table,ids", "rows"), node("ScatterND", "start,bags,rows", reduction="add")]
    check_at_each_size(tmp_path, nodes, inputs_for, sizes=(1, 15, 16, 17, 37), table=floats(200_000, 24))
    assert (
        "fetches rows ahead" in ingot("compile", tmp_path / "model.onnx", "-o", tmp_path, "--dump-ir=schedule").stdout
    )


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("width", [3, 4])
def test_elements_at_an_index_that_is_spread_over_slices(axis, width, tmp_path):
    """With a width of 3 the index leaves a column out."""
    nodes = [
        node("Shape", "updates", "shape"),
        node("Expand", "index,shape", "spread"),
        node("ScatterElements", "x,spread,updates", axis=axis, reduction="max"),
        node("GatherElements", "x,spread", "z", axis=axis),
    ]

    def inputs_for(n):
        shape = [n, 2] if axis == 0 else [2, n]
        index = RANDOM.integers(-2, 2, [size if place == axis else 1 for place, size in enumerate([*shape, 1])])
        return {"x": floats(2, 2, 4), "index": index, "updates": floats(*shape, width)}

    check_at_each_size(tmp_path, nodes, inputs_for, "y,z", sizes=(1, 37))
