"""Where LiteRT has rules of its own: errors, casts and seeds."""

import numpy as np
import pytest
from flat_model import Model, Reference, compare

EDGES = np.float32([300, -300, 255.9, -0.9, 7e4, -7e4, 3e9, -3e9, 1e20, -1e20, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize(
    ("op", "dtype", "bad"),
    [
        ("DIV", np.int32, 0),
        ("FLOOR_DIV", np.int32, 0),
        ("FLOOR_DIV", np.float32, 0),
        ("FLOOR_MOD", np.int32, 0),
        ("POW", np.int32, -1),
        ("GATHER", np.int32, 3),
    ],
)
def test_an_error_is_status_1(op, dtype, bad, tmp_path):
    model = Model()
    g = model.main
    g.case(op, g.const(np.array([7, -7, 3], dtype)), np.array([1, 2, 2], dtype))
    library = compare(model, tmp_path)
    arrays = {name: np.array([1, 2, bad], dtype) for name in g.arrays}
    with pytest.raises(RuntimeError):
        Reference(tmp_path / "model.tflite")(arrays)
    library(arrays, status=1)
    assert op in library.failure[0]


@pytest.mark.parametrize("op", ["DIV", "FLOOR_MOD", "POW"])
def test_floats_have_no_such_errors(op, tmp_path):
    model = Model()
    model.main.case(op, np.float32([0, 7, 7]), np.float32([0, -1, 2]))
    compare(model, tmp_path)


def test_a_cast_clamps(tmp_path):
    model = Model()
    for dtype in ("uint8", "int8", "int16", "uint16", "int32", "uint32", "int64"):
        model.main.case("CAST", EDGES, to=dtype)
        model.main.case("CAST", np.int32([300, -300, 70000]), to=dtype)
    compare(model, tmp_path)


def test_seeded_ops_give_litert_s_numbers_call_after_call(tmp_path):
    model = Model()
    g = model.main
    for seed in (3, 3, 4):
        g.case("RANDOM_UNIFORM", [2, 5], to="float32", seed=seed, seed2=9)
        g.case("RANDOM_STANDARD_NORMAL", [7], to="float32", seed=seed, seed2=9)
        g.case("MULTINOMIAL", np.float32([[0, 1, 2], [2, 0, 0]]), 9, to="int64", seed=seed, seed2=9)
    compare(model, tmp_path, [g.arrays] * 3)
