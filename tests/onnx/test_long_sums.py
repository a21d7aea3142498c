"""Long sums against float64 NumPy."""

import numpy as np
import pytest
from harness import Library, host_levels, run
from onnx_models import floats, graph, node, port, save

MODES = pytest.mark.parametrize("flags", [[], ["--reproducible"]], ids=["default", "reproducible"])


def reduction(op, axes):
    return [node(op, "x,axes", keepdims=0)], {"axes": np.array(axes)}


def whole(*shape):
    return np.round(floats(*shape) * 2)


@MODES
@pytest.mark.parametrize(
    ("declared", "shape", "axes"),
    [
        ([4_000_000], [4_000_000], [0]),
        (["n"], [4_000_037], [0]),
        (["n", 20], [200_001, 20], [0]),
        (["batch", "n"], [3, 1_000_003], [1]),
        (["n", 2, "m"], [500_000, 2, 3], [0, 2]),
    ],
)
def test_a_mean_of_equal_values_does_not_drift(tmp_path, declared, shape, axes, flags):
    nodes, constants = reduction("ReduceMean", axes)
    model = save(tmp_path, graph(nodes, [port("x", declared)], **constants))
    found = Library(model, tmp_path, "--cpu=native", *flags)({"x": np.full(shape, 0.1, np.float32)})["y"]
    np.testing.assert_allclose(found, 0.1, rtol=1e-6)


@MODES
def test_a_hundred_million_terms_all_count(tmp_path, flags):
    nodes = [node("Expand", "x,shape", "all"), node("ReduceMean", "all", keepdims=0)]
    model = save(tmp_path, graph(nodes, [port("x", [10_000])], shape=np.array([10_000, 10_000])))
    found = run(model, {"x": np.full(10_000, 0.1, np.float32)}, tmp_path, *flags)["y"]
    np.testing.assert_allclose(found, 0.1, rtol=1e-6)


def test_a_mean_of_constants_does_not_drift(tmp_path):
    nodes = [node("ReduceMean", "c", "mean", keepdims=0), node("Add", "x,mean")]
    model = save(tmp_path, graph(nodes, [port("x", [1])], c=np.full(200_000, 0.1, np.float32)))
    np.testing.assert_allclose(run(model, {"x": np.zeros(1, np.float32)}, tmp_path)["y"], 0.1, rtol=1e-6)


@MODES
def test_a_long_layer_norm_far_from_zero(tmp_path, flags):
    x = floats(2, 65536) + np.float32(1e4)
    nodes = [node("LayerNormalization", "x,scale", epsilon=0.0)]
    model = save(tmp_path, graph(nodes, [port("x", ["batch", 65536])], scale=np.ones(65536, np.float32)))
    exact = x.astype(np.float64)
    wanted = (exact - exact.mean(axis=1, keepdims=True)) / exact.std(axis=1, keepdims=True)
    # The mean itself is a float32.
    np.testing.assert_allclose(run(model, {"x": x}, tmp_path, *flags)["y"], wanted, atol=np.spacing(np.float32(1e4)))


@MODES
@pytest.mark.parametrize("columns", [1, 20])
def test_a_long_product_does_not_drift(tmp_path, columns, flags):
    model = save(tmp_path, graph([node("MatMul", "a,b")], [port("a", [2, "n"]), port("b", ["n", columns])]))
    inputs = {"a": np.full((2, 500_001), 0.1, np.float32), "b": np.ones((500_001, columns), np.float32)}
    np.testing.assert_allclose(Library(model, tmp_path, "--cpu=native", *flags)(inputs)["y"], 50_000.1, rtol=4e-6)


def convolved(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], axis=(2, 3))[:, :, ::2, ::2]
    return np.einsum("bcyxij,fcij->bfyx", windows, w)


STRIDED = [node("Conv", "x,w", strides=[2, 2])]
RECTIFIED = [node("Relu", "x", "r"), node("MatMul", "r,w")]
# Each has its nodes, the shape of a row as declared and as given, the shape of its weights, and its meaning.
SUMS = {
    "last axis": ([node("Einsum", "x", equation="bij->bi")], [3, 9001], [3, 9001], None, lambda x, _: x.sum(2)),
    "middle axis": ([node("Einsum", "x", equation="bij->bj")], ["n", 21], [1283, 21], None, lambda x, _: x.sum(1)),
    "open axes": (
        [node("Einsum", "x", equation="bicj->bc")],
        ["h", 2, "w"],
        [37, 2, 301],
        None,
        lambda x, _: x.sum((1, 3)),
    ),
    "dense": ([node("MatMul", "x,w")], [1301], [1301], [1301, 50], np.matmul),
    "dot": ([node("MatMul", "x,w")], [40_003], [40_003], [40_003, 1], np.matmul),
    "rectified": (RECTIFIED, [1500], [1500], [1500, 64], lambda x, w: np.maximum(x, 0) @ w),
    "3x3": (STRIDED, [70, 7, 7], [70, 7, 7], [24, 70, 3, 3], convolved),
    "2x4": (STRIDED, [128, 4, 6], [128, 4, 6], [16, 128, 2, 4], convolved),
    "9x9": (STRIDED, [7, 11, 13], [7, 11, 13], [5, 7, 9, 9], convolved),
}


def sum_model(folder, name, values):
    nodes, declared, shape, filters, meaning = SUMS[name]
    constants = {"w": values(*filters)} if filters else {}
    model = save(folder, graph(nodes, [port("x", ["batch", *declared])], **constants))
    x = values(7, *shape)
    return model, x, meaning(x.astype(np.float64), constants.get("w"))


@pytest.mark.parametrize("name", SUMS)
def test_every_term_counts_once(tmp_path, name):
    model, x, wanted = sum_model(tmp_path, name, whole)
    for level in host_levels():
        library = Library(model, tmp_path / level, "--cpu", level)
        for rows in (1, 7):
            np.testing.assert_array_equal(library({"x": x[:rows]})["y"], wanted[:rows])


@pytest.mark.parametrize("name", SUMS)
def test_blocks_end_at_the_same_terms_on_every_cpu_and_in_every_batch(tmp_path, name):
    model, x, wanted = sum_model(tmp_path, name, floats)
    libraries = [Library(model, tmp_path / level, "--cpu", level, "--reproducible") for level in host_levels()]
    first = libraries[0]({"x": x})["y"]
    np.testing.assert_allclose(first, wanted, atol=2e-6 * wanted.std(), rtol=2e-6)
    for library in libraries:
        for rows in (1, 2, 7):
            np.testing.assert_array_equal(library({"x": x[:rows]})["y"], first[:rows])
