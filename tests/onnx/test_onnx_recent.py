"""What the node tests of opsets 26 to 29 leave out. ONNX's reference code is the oracle."""

import current_onnx
import numpy as np
import pytest
from harness import assert_matches, run
from onnx import TensorProto
from onnx_models import check_compiled_with_reference, floats, graph, integers, node, port, refusal, save

F = np.float32


def test_a_model_with_the_current_defaults(tmp_path):
    main = graph([node("Relu", "x")], [port("x", [3])])
    current_onnx.call(current_onnx.saved_with_defaults, tmp_path, save(tmp_path, main), tmp_path / "current.onnx")
    assert_matches(run(tmp_path / "current.onnx", {"x": F([-1, 0, 2])}, tmp_path)["y"], F([0, 0, 2]))


# The elements and bytes of a block.
BLOCKS = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24)},
    **{"q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144)},
    **{"q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136)},
    **{"tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36)},
}


def test_block_formats_bit_for_bit(tmp_path):
    nodes = [
        node("DequantizePacked", f"{name}_bytes", name, format=f"gguf:{name}", shape=[20, 2 * elements])
        for name, (elements, _) in BLOCKS.items()
    ]
    inputs = {f"{name}_bytes": integers(np.uint8, 40 * size) for name, (_, size) in BLOCKS.items()}
    ports = [port(name, x.shape, x.dtype) for name, x in inputs.items()]
    model = save(tmp_path, graph(nodes, ports, ",".join(BLOCKS)), 29)
    found = run(model, inputs, tmp_path)
    for name, wanted in current_onnx.call(current_onnx.reference_outputs, tmp_path, model, [inputs])[0].items():
        np.testing.assert_array_equal(found[name], wanted, name, strict=True)


def test_a_format_with_a_codebook_is_refused(tmp_path):
    main = graph([node("DequantizePacked", "x", format="gguf:iq1_s", shape=[256])], [port("x", [50], np.uint8)])
    assert "'gguf:iq1_s' is not supported" in refusal(save(tmp_path, main, 29))


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(
    "codes", [{"bits": 4}, {"bits": 7}, {"radix": 3, "group_size": 39}, {"radix": 6, "group_size": 4}]
)
def test_packing_any_number_of_codes(codes, word, tmp_path):
    nodes = [
        node("Pack", "x", axis=0, output_type=word, **codes),
        node("Shape", "x", "shape"),
        node("Gather", "shape,zero", "count"),
        node("Unpack", "y,count", "z", axis=0, **codes),
    ]
    model = save(tmp_path, graph(nodes, [port("x", ["n", 2], np.uint8)], "y,z", zero=0), 29)
    radix = codes.get("radix") or 1 << codes["bits"]
    check_compiled_with_reference(model, [{"x": integers(np.uint8, n, 2) % radix} for n in (1, 8, 83)])


def test_running_log_sum_exp_keeps_small_prefixes(tmp_path):
    model = save(tmp_path, graph([node("LogCumSumExp", "x", axis=1)], [port("x", ["batch", "n"])]), 29)
    edges = F([[-np.inf, -np.inf, -900, -899, 1000, np.inf, np.inf], [0, 1, np.nan, 2, np.inf, 4, 5]])
    check_compiled_with_reference(model, [{"x": edges}, {"x": floats(3, 50) + 5}])


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_the_mean_of_scattered_integers_does_not_overflow(dtype, tmp_path):
    data, updates, places = integers(dtype, 4), integers(dtype, 9), np.int32([0, 1, 1, 3, 1, -1, 0, 1, 1])
    main = graph([node("ScatterElements", "x,i,u", reduction="mean")], [port("x", [4], dtype)], i=places, u=updates)
    groups = [[int(first), *updates[places % 4 == i].tolist()] for i, first in enumerate(data)]
    wanted = np.array([sum(group) // len(group) for group in groups], dtype)
    assert_matches(run(save(tmp_path, main, 29), {"x": data}, tmp_path)["y"], wanted)


def test_experts_for_any_number_of_rows(tmp_path):
    ports = [port("x", ["n", 7]), port("groups", ["n", 2], np.int32)]
    main = graph([node("GroupedMatMul", "x,w,groups,b")], ports, w=floats(3, 7, 19), b=floats(3, 19))
    feeds = [{"x": floats(n, 7), "groups": integers(np.int32, n, 2) % 3} for n in (1, 70)]
    check_compiled_with_reference(save(tmp_path, main, 29), feeds)
