"""Weights of fewer than 32 bits stay so in the object, and give the numbers that they stand for."""

import narrow_models
import numpy as np
import pytest
from harness import Library, assert_matches, host_levels
from onnx_models import floats, graph, node, port, runtime_session, save

# For one level of a few kernels.
CODE_BYTES = 60_000


def assert_stays_narrow(model, library):
    assert (library.folder / "net.o").stat().st_size <= 1.15 * model.stat().st_size + CODE_BYTES


@pytest.mark.parametrize("kind", narrow_models.KINDS)
def test_perceptron(kind, tmp_path):
    """No width is a multiple of a block or of a vector."""
    model = narrow_models.perceptron(tmp_path, kind, [601, 1030, 77])
    oracle = runtime_session(model)
    dtype = narrow_models.input_type(kind)
    for level in host_levels():
        library = Library(model, tmp_path / level, "--cpu", level)
        assert_stays_narrow(model, library)
        for batch in (1, 7, 70):
            inputs = {"x": floats(batch, 601).astype(dtype)}
            # The runtime may keep a hidden layer in float32, where the model rounds it to float16.
            tolerance = 4 * np.finfo(dtype).eps if dtype == np.float16 else 1e-4
            assert_matches(library(inputs)["y"], oracle(inputs)["y"], tolerance, f"{level}, {batch} rows")


@pytest.mark.parametrize("kind", narrow_models.KINDS)
def test_every_weight_is_exact(kind, tmp_path):
    model = narrow_models.perceptron(tmp_path, kind, [520, 531], block=64)
    inputs = {"x": np.eye(520, dtype=narrow_models.input_type(kind))}
    library = Library(model, tmp_path / "net", "--cpu", "native")
    assert_stays_narrow(model, library)
    np.testing.assert_array_equal(library(inputs)["y"], runtime_session(model)(inputs)["y"])


@pytest.mark.parametrize("kind", ["bfloat16", "int8", "int4 blocks"])
def test_reproducible_bits(kind, tmp_path):
    model = narrow_models.perceptron(tmp_path, kind, [601, 1030, 77])
    x = floats(9, 601)
    rows = set()
    for level in host_levels():
        library = Library(model, tmp_path / level, "--cpu", level, "--reproducible")
        rows |= {library({"x": x[:batch]})["y"][0].tobytes() for batch in (1, 9)}
    assert len(rows) == 1


@pytest.mark.parametrize("stray", [0.123456789, 1e-42, 3e38])
def test_one_weight_that_is_not_narrow(stray, tmp_path):
    weights = np.random.default_rng(0).integers(-128, 128, (520, 531)).astype(np.float32) / 64
    weights[317, 208] = stray
    model = save(tmp_path, graph([node("MatMul", "x,w")], [port("x", ["batch", 520])], w=weights))
    found = Library(model, tmp_path / "net", "--cpu", "native")({"x": np.eye(520, dtype=np.float32)})
    np.testing.assert_array_equal(found["y"], weights)


TABLES = {
    "float16": ([node("Cast", "w", "table", to=1)], {"w": floats(9000, 50).astype(np.float16)}),
    "a scale for each row": (
        [node("DequantizeLinear", "w,s", "table", axis=0)],
        {"w": (floats(9000, 50) * 30).clip(-127, 127).astype(np.int8), "s": np.exp(floats(9000))},
    ),
    "a scale for each column": (
        [node("DequantizeLinear", "w,s", "table", axis=1)],
        {"w": (floats(9000, 50) * 30).clip(-127, 127).astype(np.int8), "s": np.exp(floats(50))},
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_embedding_table(kind, tmp_path):
    nodes, arrays = TABLES[kind]
    main = graph([*nodes, node("Gather", "table,ids")], [port("ids", ["batch"], np.int64)], **arrays)
    model = save(tmp_path, main)
    library = Library(model, tmp_path / "net", "--cpu", "native")
    assert_stays_narrow(model, library)
    inputs = {"ids": np.arange(-9000, 9000)}
    np.testing.assert_array_equal(library(inputs)["y"], runtime_session(model)(inputs)["y"])


def test_a_large_convolution_with_a_scale_after_it(tmp_path):
    """Folding the scale into the weights, or transforming them, would make them wide."""
    nodes = [node("Cast", "w", "wide", to=1), node("Conv", "x,wide", "sum", pads=[1] * 4), node("Mul", "sum,scale")]
    arrays = {"w": (floats(700, 640, 3, 3) / 76).astype(np.float16), "scale": floats(700, 1, 1)}
    model = save(tmp_path, graph(nodes, [port("x", [1, 640, 9, 9])], **arrays))
    library = Library(model, tmp_path / "net", "--cpu", "native")
    assert_stays_narrow(model, library)
    inputs = {"x": floats(1, 640, 9, 9)}
    assert_matches(library(inputs)["y"], runtime_session(model)(inputs)["y"])


@pytest.mark.parametrize("kind", ["uint8 blocks", "MatMulNBits"])
def test_a_long_sum_for_few_columns(kind, tmp_path):
    """Its vectors lie along the sum, as its blocks do."""
    model = narrow_models.perceptron(tmp_path, kind, [150_011, 3], block=64)
    inputs = {"x": floats(5, 150_011)}
    for level in host_levels():
        library = Library(model, tmp_path / level, "--cpu", level)
        assert_stays_narrow(model, library)
        assert_matches(library(inputs)["y"], runtime_session(model)(inputs)["y"], what=level)


def test_scales_along_the_sum(tmp_path):
    arrays = {"w": (floats(601, 1030) * 30).clip(-127, 127).astype(np.int8), "s": np.exp(floats(601))}
    nodes = [node("DequantizeLinear", "w,s", "wide", axis=0), node("MatMul", "x,wide")]
    model = save(tmp_path, graph(nodes, [port("x", ["batch", 601])], **arrays))
    library = Library(model, tmp_path / "net", "--cpu", "native")
    assert_stays_narrow(model, library)
    inputs = {"x": np.eye(601, dtype=np.float32)}
    np.testing.assert_array_equal(library(inputs)["y"], runtime_session(model)(inputs)["y"])


TIED_WEIGHTS = {
    "float32": lambda: (node("Identity", "w", "table"), {"w": floats(4001, 1003) / 30}),
    "float16": lambda: (node("Cast", "w", "table", to=1), {"w": (floats(4001, 1003) / 30).astype(np.float16)}),
    "int8": lambda: (
        node("DequantizeLinear", "w,s", "table", axis=0),
        {"w": (floats(4001, 1003) * 30).clip(-127, 127).astype(np.int8), "s": np.exp(floats(4001) / 4) / 900},
    ),
}
FIRST_LAYERS = {
    "lookup": (node("Gather", "table,x", "first"), port("x", ["batch"], np.int64), np.arange(-3, 4001, 59)),
    "product": (node("MatMul", "x,table", "first"), port("x", ["batch", 4001]), floats(67, 4001) / 2),
}


@pytest.mark.parametrize("layer", FIRST_LAYERS)
@pytest.mark.parametrize("kind", TIED_WEIGHTS)
def test_tied_weights_are_stored_once(kind, layer, tmp_path):
    widen, arrays = TIED_WEIGHTS[kind]()
    first, x, rows = FIRST_LAYERS[layer]
    last = [node("Tanh", "first", "hidden"), node("Transpose", "table", "back"), node("MatMul", "hidden,back")]
    model = save(tmp_path, graph([widen, first, *last], [x], **arrays))
    oracle = runtime_session(model)
    for level in host_levels():
        library = Library(model, tmp_path / level, "--cpu", level)
        assert_stays_narrow(model, library)
        for inputs in ({"x": rows[:1]}, {"x": rows}):
            assert_matches(library(inputs)["y"], oracle(inputs)["y"], what=level)


@pytest.mark.parametrize("change", [0, 1])
def test_a_table_of_halves_and_its_transposed_copy(change, tmp_path):
    """Each row of `pick` reads one column of the copy. With a change to one weight, both must be stored."""
    table = floats(4001, 1003).astype(np.float16)
    copy = table.T.copy()
    copy[-1, -1] += change
    nodes = [node("Gather", "table,ids", "rows"), node("MatMul", "pick,copy", "columns")]
    ports = [port("ids", ["batch"], np.int64), port("pick", ["batch", 1003], np.float16)]
    model = save(tmp_path, graph(nodes, ports, "rows,columns", table=table, copy=copy))
    library = Library(model, tmp_path / "net", "--cpu", "native")
    assert (library.folder / "net.o").stat().st_size // table.nbytes == 1 + change
    ids = np.arange(4000, -9, -4)
    found = library({"ids": ids, "pick": np.eye(1003, dtype=np.float16)})
    np.testing.assert_array_equal(found["rows"], table[ids])
    np.testing.assert_array_equal(found["columns"], copy)
