"""Float layers between DequantizeLinear and QuantizeLinear, which run on bytes."""

from types import SimpleNamespace

import numpy as np
import pytest
from emulation import emulate
from harness import Library, assert_matches, host_levels, ingot, shell
from onnx_models import floats, graph, integers, node, port, runtime_outputs, save

RANDOM = np.random.default_rng(0)


def dequantized_layer(folder, op, x, weights, axis, zeros=0, **attributes):
    """The weights have a scale for each position on `axis`, or with None one for all."""
    count = [] if axis is None else [weights.shape[axis]]
    constants = {
        "xs": np.float32(0.02),
        "xz": x.dtype.type(19),
        "w": weights,
        "ws": RANDOM.uniform(0.001, 0.01, count).astype(np.float32),
        "wz": RANDOM.integers(0, zeros + 1, count).astype(weights.dtype),
    }
    if op != "MatMul":
        constants["bias"] = floats(weights.shape[0 if op == "Conv" or attributes.get("transB") else 1])
    nodes = [
        node("DequantizeLinear", "x,xs,xz", "a"),
        node("DequantizeLinear", "w,ws,wz", "b", axis=axis or 0),
        node(op, "a,b" if op == "MatMul" else "a,b,bias", **attributes),
    ]
    return save(folder, graph(nodes, [port("x", ["batch", *x.shape[1:]], x.dtype)], **constants))


LAYERS = [
    ("Conv", (2, 8, 9, 7), (24, 8, 3, 3), 0, {"pads": [1, 0, 2, 1], "strides": [2, 1]}, True),
    ("Conv", (2, 3, 9, 7), (16, 3, 3, 2), None, {"dilations": [2, 2], "auto_pad": "VALID"}, True),
    ("Conv", (2, 12, 9), (16, 12, 3), 0, {"pads": [1, 1]}, True),
    ("Conv", (2, 8, 5, 5), (8, 2, 3, 3), 0, {"group": 4}, False),
    ("Conv", (2, 8, 5, 5), (8, 8, 1, 1), 1, {}, False),
    ("MatMul", (2, 5, 38), (38, 24), 1, {}, True),
    ("MatMul", (2, 24), (24, 24), 0, {}, False),
    ("Gemm", (3, 38), (24, 38), 0, {"transB": 1, "alpha": 0.5, "beta": 2.0}, True),
    ("Gemm", (3, 38), (38, 24), None, {}, True),
]


@pytest.mark.parametrize(("types", "zeros"), [((np.uint8, np.int8), 0), ((np.int8, np.uint8), 200)])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_gives_what_its_floats_would(layer, types, zeros, tmp_path):
    op, shape, weights_shape, axis, attributes, takes_bytes = layer
    x = integers(types[0], *shape)
    model = dequantized_layer(tmp_path, op, x, integers(types[1], *weights_shape), axis, zeros, **attributes)
    found = Library(model, tmp_path / "out", "--cpu=native")({"x": x})
    assert_matches(found["y"], runtime_outputs(model, {"x": x})["y"])
    plan = ingot("compile", model, "-o", tmp_path / "out", "--cpu=native", "--dump-ir=plan").stdout
    assert ("by four bytes" in plan) == takes_bytes


@pytest.mark.parametrize("level", host_levels())
@pytest.mark.parametrize("weight", [64, 65, -64, -128])
def test_no_sum_saturates(weight, level, tmp_path):
    """Two weights of 64 are the most that a pair of products in int16 can take."""
    x = np.full((5, 64), 255, np.uint8)
    model = dequantized_layer(tmp_path, "MatMul", x, np.full((64, 32), weight, np.int8), 1)
    found = Library(model, tmp_path / "out", "--cpu", level)({"x": x})
    assert_matches(found["y"], runtime_outputs(model, {"x": x})["y"])


def requantized(name, scale):
    return [
        node("QuantizeLinear", f"{name},{scale},zero", f"{name}_bytes"),
        node("DequantizeLinear", f"{name}_bytes,{scale},zero", f"{name}_again"),
    ]


@pytest.mark.parametrize("pooling", [{"pads": [1, 1, 1, 1]}, {"ceil_mode": 1}, {"dilations": [2, 1]}])
@pytest.mark.parametrize("scale", [0.25, -0.25])
def test_a_residual_block(pooling, scale, tmp_path):
    """The scales are powers of two, so that floats are exact too and no result moves by a step."""
    nodes = [
        *requantized("x", "scale"),
        node("MaxPool", "x_again", "pooled", kernel_shape=[3, 3], strides=[2, 2], **pooling),
        *requantized("pooled", "scale"),
        node("DequantizeLinear", "w,fine", "weights"),
        node("Conv", "pooled_again,weights", "branch", pads=[1, 1, 1, 1]),
        node("Relu", "branch", "rectified"),
        *requantized("rectified", "scale"),
        node("Add", "rectified_again,pooled_again", "both"),
        *requantized("both", "scale"),
    ]
    constants = {"scale": np.float32(scale), "zero": np.uint8(100), "fine": np.float32(2**-9)}
    inputs = [port("x", ["batch", 8, "height", 10])]
    model = save(tmp_path, graph(nodes, inputs, "both_again", w=integers(np.int8, 8, 8, 3, 3), **constants))
    library = Library(model, tmp_path / "out", "--cpu=native")
    for x in (9 * floats(1, 8, 8, 10), 9 * floats(3, 8, 13, 10)):
        assert_matches(library({"x": x})["both_again"], runtime_outputs(model, {"x": x})["both_again"], 0)


def test_a_layer_with_any_scales_is_within_a_step_and_divides_nothing(tmp_path):
    nodes = [
        node("DequantizeLinear", "x,first,zero", "a"),
        node("DequantizeLinear", "w,fine", "weights", axis=0),
        node("Conv", "a,weights,bias", "branch"),
        node("Clip", "branch,low,high", "clipped"),
        node("Add", "clipped,a", "both"),
        node("QuantizeLinear", "both,second,zero"),
    ]
    scales = {"first": 0.0213, "second": 0.0371, "fine": RANDOM.uniform(1e-4, 1e-3, 24), "low": -1, "high": 2}
    constants = {name: np.float32(value) for name, value in scales.items()} | {"zero": np.uint8(101)}
    ports = [port("x", ["batch", 24, 30, 30], np.uint8)]
    model = save(tmp_path, graph(nodes, ports, w=integers(np.int8, 24, 24, 1, 1), bias=floats(24), **constants))
    inputs = {"x": integers(np.uint8, 4, 24, 30, 30)}
    found = Library(model, tmp_path / "out", "--cpu=native")(inputs)["y"]
    steps = np.abs(found.astype(int) - runtime_outputs(model, inputs)["y"])
    assert steps.max() <= 1
    assert steps.mean() < 1e-3
    assert "div(" not in ingot("compile", model, "-o", tmp_path / "out", "--cpu=native", "--dump-ir=plan").stdout


@pytest.mark.parametrize("processor", ["cortex-a53", "neoverse-n1"])
def test_arm_with_and_without_dot_products(processor, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", processor)
    x, weights = integers(np.uint8, 7, 72), integers(np.int8, 72, 37)
    x[0], weights[:, 0], weights[:, 1] = 255, -128, 127
    model = save(tmp_path, graph([node("MatMulInteger", "x,w")], [port("x", ["batch", 72], np.uint8)], w=weights))
    wanted = x.astype(np.int32) @ weights.astype(np.int32)
    (found,) = emulate(SimpleNamespace(model=model, flags=list), "aarch64", tmp_path, [({"x": x}, {"y": wanted})])
    np.testing.assert_array_equal(found["y"], wanted)
    assert "sdot" in shell("llvm-objdump-19", "-d", "--mattr=+dotprod", tmp_path / "net.o").stdout


@pytest.mark.parametrize("level", host_levels())
def test_no_sum_of_two_words_saturates(level, tmp_path):
    """Most of these weights are so small that four products share an int16. A few are one too large for that."""
    weights = integers(np.int8, 132, 48) // 4
    for row, column, weight in [(0, 0, 33), (10, 17, -33), (120, 47, 64), (64, 31, 32)]:
        weights[[row, row + 1, row + 4, row + 5], column] = weight
    x = np.vstack([np.full((5, 132), 255, np.uint8), integers(np.uint8, 9, 132)])
    model = save(tmp_path, graph([node("MatMulInteger", "x,w")], [port("x", ["batch", 132], np.uint8)], w=weights))
    found = Library(model, tmp_path / "out", "--cpu", level)({"x": x})["y"]
    np.testing.assert_array_equal(found, x.astype(np.int32) @ weights.astype(np.int32))
