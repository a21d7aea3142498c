"""Quantised layers with constant weights, which become byte products. ONNX Runtime's saturate on x86 without VNNI,
so the oracle is ONNX's reference evaluator."""

import numpy as np
import pytest
from harness import Library, assert_matches, host_levels
from onnx.reference import ReferenceEvaluator
from onnx_models import graph, integers, node, port, runtime_outputs, save


def check(folder, nodes, x, oracle=None, **constants):
    model = save(folder, graph(nodes, [port("x", ["batch", *x.shape[1:]], x.dtype)], **constants))
    wanted = oracle(model, {"x": x})["y"] if oracle else ReferenceEvaluator(str(model)).run(None, {"x": x})[0]
    for level in host_levels():
        assert_matches(Library(model, folder / level, "--cpu", level)({"x": x})["y"], wanted)


@pytest.mark.parametrize(
    ("shape", "weights", "zero", "attributes"),
    [
        ((2, 3, 7, 6), (16, 3, 3, 3), np.int8(0), {"pads": [1, 2, 0, 1], "strides": [1, 2]}),
        ((2, 8, 5, 5), (20, 8, 1, 1), np.uint8(128), {}),
        ((2, 6, 9), (9, 6, 2), np.uint8(7), {"pads": [2, 1], "dilations": [2]}),
        ((2, 5, 6, 6), (10, 1, 3, 3), np.int8(-3), {"pads": [1] * 4, "group": 5}),
        ((2, 6, 4, 4), (4, 3, 2, 2), np.int8(0), {"group": 2}),
    ],
)
def test_integer_convolutions(shape, weights, zero, attributes, tmp_path):
    x = integers(zero.dtype, *shape)
    nodes = [node("ConvInteger", "x,w,a,b", **attributes)]
    check(tmp_path, nodes, x, w=integers(zero.dtype, *weights), a=x.flat[0], b=zero)


def test_a_chain_of_convolutions_with_a_scale_for_each_channel(tmp_path):
    """Weights of seven bits cannot saturate in ONNX Runtime, and scales that are powers of two round alike."""
    nodes = [
        node("QLinearConv", "x,s,z,w1,s1,z1,s,z,b1", "h", pads=[1] * 4),
        node("QLinearConv", "h,s,z,w2,s1,z1,s,z,b1", "i", pads=[1] * 4, group=12),
        node("QLinearConv", "i,s,z,w3,s1,z1,s,z"),
    ]
    shapes = {"w1": (12, 3, 3, 3), "w2": (12, 1, 3, 3), "w3": (12, 12, 1, 1)}
    check(
        tmp_path,
        nodes,
        integers(np.uint8, 3, 3, 6, 5),
        runtime_outputs,
        **{name: integers(np.int8, *shape) // 2 for name, shape in shapes.items()},
        s=np.float32(0.5),
        z=np.uint8(100),
        s1=np.float32([2**-7, 2**-8] * 6),
        z1=np.zeros(12, np.int8),
        b1=integers(np.int8, 12).astype(np.int32) * 9,
    )
