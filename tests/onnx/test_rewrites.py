"""What the passes and the plan must keep, element by element against ONNX Runtime."""

import json

import numpy as np
import pytest
from harness import Library, host_levels, ingot, run
from onnx import TensorProto
from onnx_models import floats, graph, node, port, runtime_outputs, save

LARGEST = np.finfo(np.float32).max


def assert_same_kinds(found, wanted):
    """Finite, infinite and NaN in the same places."""
    np.testing.assert_array_equal(*(np.where(np.isfinite(y), 0, y) for y in (found, wanted)))


def convolution(folder, weights, shape, **attributes):
    folder.mkdir(exist_ok=True)
    nodes = [node("Conv", "x,w", auto_pad="SAME_UPPER", **attributes)]
    return save(folder, graph(nodes, [port("x", shape)], w=weights))


def uses_winograd(model):
    return "winograd" in ingot("compile", model, "-o", model.parent, "--cpu=native", "--dump-ir=rewrites").stdout


CONVOLUTIONS = {
    "3x3": ((32, 32, 3, 3), (13, 16), {}),
    "5x5": ((24, 24, 5, 5), (15, 14), {}),
    "5": ((64, 64, 5), (101,), {}),
    "7": ((40, 48, 7), (90,), {}),
    "3x3x3": ((16, 24, 3, 3, 3), (6, 8, 7), {}),
    "strided": ((48, 48, 5, 3), (22, 17), {"strides": [1, 2]}),
    "grouped": ((64, 32, 3, 3), (14, 13), {"group": 2}),
}


@pytest.mark.parametrize("flags", [[], ["--reproducible"]], ids=["default", "reproducible"])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_depends_on_its_window_alone(tmp_path, name, flags):
    filters, sizes, attributes = CONVOLUTIONS[name]
    weights = floats(*filters) * np.float32(0.4)
    shape = ["batch", filters[1] * attributes.get("group", 1), *sizes]
    model = convolution(tmp_path, weights, shape, **attributes)
    magnitudes = convolution(tmp_path / "magnitudes", np.abs(weights), shape, **attributes)
    assert flags or uses_winograd(model)

    specials = [np.nan, np.inf, -np.inf, -LARGEST, -1e9, 1e6, 300]
    plain = np.repeat(floats(1, *shape[1:]), len(specials) + 1, axis=0)
    plain[-1] = 0
    x = plain.copy()
    for row, special in enumerate([*specials, 1]):
        x[row, 3][tuple((size // 2 + row) % size for size in sizes)] = special
    wanted = runtime_outputs(model, {"x": x})["y"]
    outside = runtime_outputs(magnitudes, {"x": (x != plain).astype(np.float32)})["y"] == 0
    bound = 1e-5 * runtime_outputs(magnitudes, {"x": np.abs(x) / 16})["y"].astype(np.float64) * 16
    finite = np.isfinite(wanted)

    results = []
    for level in host_levels()[0 if name == "3x3" else -1 :]:
        library = Library(model, tmp_path / level, "--cpu", level, *flags)
        found = library({"x": x})["y"]
        assert_same_kinds(found, wanted)
        assert (np.abs(found[finite] - wanted[finite]) <= np.maximum(bound, 1e-5 * (bound > 0))[finite]).all()
        np.testing.assert_array_equal(found[outside], library({"x": plain})["y"][outside])
        alone = np.concatenate([library({"x": row[None]})["y"] for row in x])
        assert_same_kinds(alone, wanted)
        results += [found, alone]
    for other in results[1:] if flags else []:
        np.testing.assert_array_equal(other, results[0])


def test_a_profile_counts_only_the_products_that_run(tmp_path):
    model = convolution(tmp_path, floats(32, 32, 3, 3), [1, 32, 16, 16])
    assert uses_winograd(model)
    kernels = json.loads(ingot("bench", model, "--profile", "--json").stdout)["kernels"]
    assert sum(kernel["gflops"] > 0 for kernel in kernels) == 1


def test_a_masked_convolution_ignores_what_its_mask_hides(tmp_path):
    weights = floats(32, 32, 3, 3)
    weights[:, :, 2] = weights[:, :, 1, 1:] = 0
    x = np.zeros((1, 32, 16, 16), np.float32)
    x[0, :, 7, 8] = floats(32)
    model = convolution(tmp_path, weights, x.shape)
    np.testing.assert_array_equal(run(model, {"x": x}, tmp_path)["y"] == 0, runtime_outputs(model, {"x": x})["y"] == 0)


@pytest.mark.parametrize("weight", [np.inf, np.nan, 3e38])
def test_an_extreme_weight_spoils_only_what_it_multiplies(tmp_path, weight):
    weights = floats(32, 32, 3, 3)
    weights[5, 6, 1, 1] = weight
    x = np.tanh(floats(1, 32, 16, 16))
    model = convolution(tmp_path, weights, x.shape)
    assert_same_kinds(run(model, {"x": x}, tmp_path)["y"], runtime_outputs(model, {"x": x})["y"])


def whole(*shape):
    return np.round(floats(*shape) * 2)


def f32(*values):
    return np.array(values, np.float32)


PRODUCT = node("MatMul", "x,w", "p")
FLAT_IMAGES = np.arange(256, dtype=np.float32).reshape(-1, 1, 1, 1) * np.ones((1, 5, 5), np.float32)
TENTHS = np.arange(1, 200, dtype=np.float32)[:, None] * np.ones(8, np.float32)

# Each has its nodes, its input and its constants, and a result that no order of a sum changes.
EXACT = {
    "division before a cast": (
        [node("Conv", "x,w", "p"), node("Div", "p,c", "q"), node("Cast", "q", to=TensorProto.UINT8)],
        FLAT_IMAGES,
        {"w": f32(1, 1, 1, 1, 5, 1, 1, 1, 1).reshape(1, 1, 3, 3), "c": f32(13)},
    ),
    "division of whole numbers": ([PRODUCT, node("Div", "p,c")], whole(50, 8), {"w": whole(8, 20), "c": f32(7)}),
    "division before a layer": (
        [node("Div", "x,c", "q"), node("MatMul", "q,w", "p"), node("Floor", "p")],
        whole(50, 8) * 41,
        {"w": whole(8, 20), "c": f32(41)},
    ),
    "ties behind a softmax": (
        [PRODUCT, node("Div", "p,c", "q"), node("Softmax", "q", "s"), node("ArgMax", "s", axis=1)],
        whole(400, 8),
        {"w": whole(8, 20), "c": f32(13)},
    ),
    "a bias after whole numbers": (
        [PRODUCT, node("Add", "p,b")],
        whole(50, 40),
        {"w": whole(40, 32), "b": floats(32)},
    ),
    "a shift that cancels before trained weights": (
        [node("Mul", "x,c", "q"), node("Add", "q,t", "r"), node("MatMul", "r,w", "p"), node("Sign", "p")],
        np.full((3, 8), 7, np.float32),
        {"w": floats(8, 20), "c": f32(0.3), "t": f32(0.3) * -7},
    ),
    "a root of that": (
        [node("Mul", "x,c", "q"), node("Add", "q,t", "r"), node("MatMul", "r,w", "p"), node("Sqrt", "p")],
        np.full((3, 8), 7, np.float32),
        {"w": floats(8, 20), "c": f32(0.3), "t": f32(0.3) * -7},
    ),
    "two layers with a bias between": (
        [PRODUCT, node("Add", "p,b", "q"), node("MatMul", "q,v", "r"), node("Sign", "r")],
        np.eye(1, 12, dtype=np.float32) * 3,
        {"w": np.tanh(floats(12, 40)), "b": -3 * np.tanh(floats(12, 40))[0], "v": floats(40, 20)},
    ),
    "a convolution of whole numbers": (
        [node("Conv", "x,w")],
        whole(1, 64, 100),
        {"w": np.abs(whole(64, 64, 5)) + 1},
    ),
    "a product and a sum before a floor": (
        [node("Mul", "x,c", "q"), node("Sub", "q,t", "r"), node("Floor", "r")],
        TENTHS * 10,
        {"c": f32(0.7), "t": TENTHS * 7},
    ),
    "a root of equal products": (
        [node("Mul", "x,c", "q"), node("Mul", "c,x", "r"), node("Sub", "q,r", "s"), node("Sqrt", "s")],
        floats(20, 8),
        {"c": floats(8)},
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_results_stay_exact(tmp_path, name):
    nodes, x, constants = EXACT[name]
    model = save(tmp_path, graph(nodes, [port("x", x.shape)], **constants))
    np.testing.assert_array_equal(run(model, {"x": x}, tmp_path)["y"], runtime_outputs(model, {"x": x})["y"])


def one_of(value, rest=1.0):
    x = floats(3, 12) * np.float32(rest)
    x[1, 4] = value
    return x


def with_infinity(weights):
    weights[4, 7] = np.inf
    return weights


SCALE_AFTER = [PRODUCT, node("Mul", "p,c")]
SCALE_BEFORE = [node("Mul", "x,c", "q"), node("MatMul", "q,w")]
TWO_LAYERS = [PRODUCT, node("MatMul", "p,v")]
EXTREME = {
    "weights that would overflow": (SCALE_AFTER, floats(3, 12) * 1e-9, {"w": floats(12, 20) * 1e35, "c": f32(1e5)}),
    "weights that would vanish": (SCALE_AFTER, one_of(np.inf), {"w": floats(12, 20) * 1e-41, "c": f32(1e-5)}),
    "an overflow before a small scale": (SCALE_AFTER, one_of(-LARGEST), {"w": floats(12, 20) * 2, "c": f32(0.1)}),
    "an overflow before a zero scale": (SCALE_AFTER, one_of(-LARGEST), {"w": floats(12, 20) * 2, "c": f32(0)}),
    "an overflow in a large scale": (SCALE_BEFORE, one_of(-LARGEST), {"w": floats(12, 20) / 100, "c": f32(3)}),
    "a shift before an infinite weight": (
        [node("Mul", "x,c", "q"), node("Add", "q,t", "r"), node("MatMul", "r,w")],
        one_of(-1),
        {"w": with_infinity(floats(12, 20)), "c": f32(0.5), "t": f32(3)},
    ),
    "an overflow between layers": (TWO_LAYERS, one_of(-LARGEST), {"w": floats(12, 40) * 2, "v": floats(40, 20) / 1e3}),
    "layers whose product would overflow": (
        TWO_LAYERS,
        floats(3, 12) * 1e-20,
        {"w": floats(12, 40) * 1e20, "v": floats(40, 20) * 1e20},
    ),
}


@pytest.mark.parametrize("name", EXTREME)
def test_results_overflow_where_they_did(tmp_path, name):
    nodes, x, constants = EXTREME[name]
    model = save(tmp_path, graph(nodes, [port("x", x.shape)], **constants))
    assert_same_kinds(run(model, {"x": x}, tmp_path)["y"], runtime_outputs(model, {"x": x})["y"])
