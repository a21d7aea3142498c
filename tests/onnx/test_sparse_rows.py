"""With AVX2, a layer after a ReLU skips zeros in the calls that have many."""

import numpy as np
import pytest
from harness import Library, assert_matches, host_levels, ingot
from onnx_models import floats, graph, node, port, runtime_session, save
from test_threads import Threaded

pytestmark = pytest.mark.skipif("x86-64-v3" not in host_levels(), reason="needs AVX2")
FLAGS = ["--cpu=x86-64-v3", "--skip-pass=winograd"]


def dense(folder, depth, width, weights=None):
    nodes = [node("Relu", "x", "a"), node("MatMul", "a,w", "b"), node("Add", "b,bias")]
    constants = {"w": floats(depth, width) / depth**0.5 if weights is None else weights, "bias": floats(width)}
    return save(folder, graph(nodes, [port("x", [1, "rows", depth])], **constants))


def skips_zeros(model):
    return "skipping zeros" in ingot("compile", model, "-o", model.parent / "o", *FLAGS, "--dump-ir=schedule").stdout


@pytest.mark.parametrize(("depth", "width"), [(64, 64), (50, 100), (200, 200), (576, 56), (1100, 136)])
def test_a_row_has_the_same_bits_whatever_the_other_rows_hold(depth, width, tmp_path):
    model = dense(tmp_path, depth, width)
    assert skips_zeros(model)
    library, session = Library(model, tmp_path / "out", *FLAGS), runtime_session(model)
    for rows in (1, 2, 13, 64, 65, 200):
        x = floats(1, rows, depth)
        x[0, 5:6, 0], x[0, 7:8, 1] = np.nan, np.inf
        found = library({"x": x})["y"]
        assert_matches(found, session({"x": x})["y"])
        for others in (np.abs(x), 0 * np.nan_to_num(x)):
            others[0, 0] = x[0, 0]
            assert rows == 1 or library({"x": others})["y"][0, 0].tobytes() == found[0, 0].tobytes()


def convolution(folder, channels, stride):
    nodes = [
        node("Conv", "x,first", "a"),
        node("Relu", "a", "b"),
        node("Conv", "b,w", "c", pads=[1, 1, 1, 1], strides=[stride, stride]),
        node("Relu", "c"),
    ]
    weights = {"first": floats(channels, 4, 1, 1), "w": floats(128, channels, 3, 3) / 30}
    return save(folder, graph(nodes, [port("x", ["batch", 4, "height", "width"])], **weights))


@pytest.mark.parametrize(("channels", "stride"), [(56, 1), (64, 2), (128, 1)])
def test_convolutions_on_any_number_of_threads(channels, stride, tmp_path):
    model = convolution(tmp_path, channels, stride)
    assert skips_zeros(model)
    library, session = Threaded(model, tmp_path, *FLAGS), runtime_session(model)
    for shape in [(1, 4, 7, 7), (2, 4, 15, 21), (1, 4, 1, 1), (1, 4, 30, 3)]:
        inputs = {"x": floats(*shape)}
        library.compare(inputs, 5)
        assert_matches(library(inputs)["y"], session(inputs)["y"])


def test_a_zero_that_meets_an_infinite_weight_is_not_skipped(tmp_path):
    weights = floats(64, 64)
    weights[3, 5] = np.inf
    model, x = dense(tmp_path, 64, 64, weights), floats(1, 40, 64)
    x[..., 3] = -1
    assert np.isnan(Library(model, tmp_path / "out", *FLAGS)({"x": x})["y"][..., 5]).all()


@pytest.mark.parametrize("channels", [None, 64, 192])
def test_reproducible_bits_are_those_of_the_other_levels(channels, tmp_path):
    model = convolution(tmp_path, channels, 2) if channels else dense(tmp_path, 1100, 136)
    inputs = {"x": floats(1, 4, 13, 9) if channels else floats(1, 70, 1100)}
    found = {Library(model, tmp_path / n, "--reproducible", "--cpu", n)(inputs)["y"].tobytes() for n in host_levels()}
    assert len(found) == 1
