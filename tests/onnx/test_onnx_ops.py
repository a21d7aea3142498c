"""What ONNX's node tests leave out: older opsets, rarer attributes and run-time axes. ONNX Runtime is the oracle."""

import numpy as np
import pytest
from harness import Library, assert_matches, run
from onnx_models import (
    check_compiled_once,
    check_compiled_with_reference,
    check_op,
    check_run,
    floats,
    graph,
    integers,
    node,
    port,
    runtime_outputs,
    save,
)

F = np.float32
IMAGE = floats(2, 4, 7, 6)
CHANNELS = [floats(4), floats(1, 4)[0], floats(2, 4)[0], np.abs(floats(3, 4)[0])]
U8, I8 = integers(np.uint8, 2, 5, 19), integers(np.int8, 19, 7)

# op, opset, inputs, attributes
CASES = [
    ("Softmax", 11, [IMAGE], {}),
    ("LogSoftmax", 7, [IMAGE], {"axis": 2}),
    ("Hardmax", 11, [IMAGE], {"axis": -2}),
    ("Clip", 7, [IMAGE], {"min": -0.5}),
    ("Pad", 7, [IMAGE], {"pads": [0, 0, 1, -2, 0, 0, 2, 1], "value": 3.0}),
    ("Pad", 21, [IMAGE, [0, 0, 2, -1, 0, 0, -1, 3]], {"mode": "reflect"}),
    ("Pad", 21, [IMAGE, [2, 3], None, [-1]], {"mode": "wrap"}),
    ("Pad", 21, [IMAGE, [15, -2, 22, 9], None, [2, 3]], {"mode": "wrap"}),
    ("DFT", 20, [floats(2, 5, 2)], {"inverse": 1, "onesided": 1}),
    ("DFT", 17, [floats(2, 3, 5, 2), 9], {"inverse": 1, "onesided": 1, "axis": 2}),
    ("OneHot", 9, [[-1, -3, -4, 3, 1], 3, F([0, 1])], {}),
    ("NegativeLogLikelihoodLoss", 21, [floats(2, 3), [0, -1]], {}),
    ("MaxUnpool", 21, [floats(1, 2, 2), [[[1, 4], [5, 8]]], [1, 2, 5]], {"kernel_shape": [2], "strides": [2]}),
    ("Slice", 9, [IMAGE], {"starts": [1, -3], "ends": [100, -1], "axes": [1, 3]}),
    ("Slice", 21, [IMAGE, [-100], [-(2**63)], [2], [-1]], {}),
    ("Slice", 21, [IMAGE, [100], [1], [2], [-(2**62)]], {}),
    ("Squeeze", 11, [floats(1, 3, 1)], {}),
    ("Unsqueeze", 11, [IMAGE], {"axes": [-1, 1]}),
    ("ReduceSum", 11, [IMAGE], {"axes": [0, -1], "keepdims": 0}),
    ("ReduceL2", 13, [np.int32([[3, 4], [6, 9]])], {"axes": [1]}),
    ("ReduceMean", 13, [np.int32([[3, 4], [-6, -9]])], {"axes": [1]}),
    ("BatchNormalization", 7, [IMAGE, *CHANNELS], {"spatial": 1}),
    ("BatchNormalization", 7, [IMAGE, *[np.abs(floats(i, 4, 7, 6)[0]) for i in range(1, 5)]], {"spatial": 0}),
    ("LRN", 13, [IMAGE], {"size": 3, "alpha": 0.5}),
    ("GlobalLpPool", 21, [IMAGE], {"p": 3}),
    ("Gemm", 7, [floats(5, 3), floats(4, 5), floats(3, 1)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}),
    ("Conv", 21, [IMAGE, floats(6, 2, 3, 2), floats(6)], {"group": 2, "dilations": [2, 1], "pads": [1, 0, 2, 1]}),
    ("Conv", 21, [IMAGE, floats(8, 1, 2, 3)], {"group": 4, "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ("ConvTranspose", 21, [IMAGE, floats(4, 3, 3, 2), floats(6)], {"group": 2, "strides": [2, 3], "pads": [1, 0] * 2}),
    ("ConvTranspose", 21, [IMAGE, floats(4, 1, 3, 3)], {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ("ConvTranspose", 21, [IMAGE, floats(4, 1, 3, 3)], {"strides": [2, 2], "output_shape": [14, 12]}),
    ("ConvTranspose", 21, [IMAGE, floats(4, 1, 1, 2)], {"strides": [3, 3], "auto_pad": "SAME_UPPER"}),
    ("AveragePool", 21, [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}),
    ("AveragePool", 21, [IMAGE], {"kernel_shape": [2, 3], "auto_pad": "SAME_LOWER", "count_include_pad": 1}),
    ("MaxPool", 21, [IMAGE], {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "VALID", "ceil_mode": 1}),
    ("Upsample", 7, [IMAGE], {"scales": [1.0, 1.0, 2.0, 1.5], "mode": "linear"}),
    ("Resize", 10, [IMAGE, F([1, 1, 0.6, 1.7])], {}),
    ("Resize", 11, [IMAGE, F([]), F([]), [2, 4, 9, 4]], {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}),
    ("Resize", 21, [IMAGE, None, None, [2, 4, 3, 11]], {"mode": "linear", "antialias": 1, "exclude_outside": 1}),
    ("Resize", 21, [IMAGE, None, None, [2, 4, 12, 1]], {"coordinate_transformation_mode": "align_corners"}),
    ("GridSample", 16, [IMAGE, floats(2, 5, 3, 2)], {"mode": "bicubic", "padding_mode": "reflection"}),
    ("GridSample", 20, [IMAGE, floats(2, 5, 3, 2)], {"mode": "cubic", "padding_mode": "border"}),
    ("GridSample", 20, [IMAGE, floats(2, 5, 3, 2)], {"padding_mode": "reflection", "align_corners": 1}),
    ("GatherElements", 21, [floats(3, 4), [[-1, 0, 2], [1, 1, 3]]], {"axis": 1}),
    ("ScatterElements", 21, [floats(3, 4), [[-1, 0, 0], [1, 1, 3]], floats(2, 3)], {"axis": 1, "reduction": "mul"}),
    ("BitShift", 21, [np.uint8([1, 200, 255]), np.uint8([7, 8, 31])], {"direction": "RIGHT"}),
    ("Pow", 21, [np.int32([2, -3, 7]), F([0.5, 3, 2])], {}),
    ("Pow", 21, [F([-1, -1, -2, 1]), np.int64([2**24 + 1, 2**40 + 2, 3, 2**24 + 1])], {}),
    ("Range", 21, [0, 2**42, 2**41], {}),
    ("Range", 21, [5, -(2**50), -(2**49)], {}),
    ("MatMulInteger", 21, [U8, I8.view(np.uint8), np.uint8(9), integers(np.uint8, 7)], {}),
    ("MatMulInteger", 21, [U8.view(np.int8), I8, np.int8(-9), np.int8(4)], {}),
    ("DequantizeLinear", 21, [I8, floats(19), integers(np.int8, 19)], {"axis": 0}),
    ("QuantizeLinear", 21, [floats(19, 7), np.abs(floats(19, 2)) / 50, integers(np.int8, 19, 2)], {"block_size": 4}),
    (
        "QLinearConv",
        21,
        [
            *(integers(np.uint8, 2, 4, 5, 5), F(0.02), np.uint8(120)),
            *(integers(np.uint8, 2, 4, 3, 3), F([0.01, 0.03]), np.uint8([128, 128])),
            *(F(0.4), np.uint8(100), np.int32([500, -900])),
        ],
        {"pads": [1] * 4},
    ),
]


@pytest.mark.parametrize(("op", "opset", "inputs", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_op(op, opset, inputs, attributes, tmp_path):
    check_op(tmp_path, op, inputs, opset=opset, **attributes)


@pytest.mark.parametrize("storage_order", [0, 1])
def test_max_pool_indices_count_rows_and_channels(storage_order, tmp_path):
    check_op(tmp_path, "MaxPool", [IMAGE], "y,i", kernel_shape=[3, 2], pads=[1] * 4, storage_order=storage_order)


def test_byte_products_do_not_saturate(tmp_path):
    """ONNX Runtime's do on x86 without VNNI, so NumPy is the oracle."""
    model = save(tmp_path, graph([node("MatMulInteger", "x,w")], [port("x", U8.shape, np.uint8)], w=I8))
    assert_matches(run(model, {"x": U8}, tmp_path)["y"], U8.astype(np.int32) @ I8.astype(np.int32))


@pytest.mark.parametrize(("left", "right"), [((3, 4), (4,)), ((4,), (2, 4, 3)), ((4,), (4,))])
def test_a_vector_in_a_quantised_product_is_one_row_or_column(left, right, tmp_path):
    """The runtimes lack zero points for each row, so the specification is the oracle."""
    a, b = integers(np.uint8, *left) // 16, integers(np.uint8, *right) // 16
    a_zero = np.uint8([1, 10, 4] if a.ndim > 1 else 3)
    b_zero = integers(np.uint8, 2, 1, 3) // 16 if b.ndim > 1 else np.uint8(2)
    sums = (a.astype(np.int32) - (a_zero[:, None] if a.ndim > 1 else a_zero)) @ (b.astype(np.int32) - b_zero)
    nodes = [node("MatMulInteger", "a,b,az,bz"), node("QLinearMatMul", "a,as,az,b,bs,bz,four,middle", "q")]
    scales = {"as": np.ones(a_zero.shape, F), "bs": np.ones(b_zero.shape, F), "four": F(4), "middle": np.uint8(128)}
    main = graph(nodes, [port("a", left, np.uint8)], "y,q", b=b, az=a_zero, bz=b_zero, **scales)
    found = run(save(tmp_path, main), {"a": a}, tmp_path)
    assert_matches(found["y"], sums)
    assert_matches(found["q"], np.clip(np.rint(sums / 4) + 128, 0, 255).astype(np.uint8))


def test_a_transform_of_a_large_prime_length(tmp_path):
    x = floats(1, 999_983, 1)
    found = run(save(tmp_path, graph([node("DFT", "x")], [port("x", x.shape)])), {"x": x}, tmp_path)["y"]
    wanted = np.fft.fft(x[..., 0].astype(np.float64))
    assert_matches(found, np.stack([wanted.real, wanted.imag], -1).astype(F))


def test_non_zero_of_a_large_mask_made_from_shapes(tmp_path):
    nodes = [node("Expand", "one,shape", "ones"), node("Trilu", "ones", "mask"), node("NonZero", "mask")]
    check_run(save(tmp_path, graph(nodes, [], one=F(1), shape=[100, 100])), {})


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent_weights(op, directions):
    width = GATES[op] * 5
    return floats(directions, width, 3) / 2, floats(directions, width, 5) / 2, floats(directions, 2 * width)


@pytest.mark.parametrize(
    ("op", "direction", "attributes"),
    [
        ("RNN", "bidirectional", {"activations": ["Relu", "LeakyRelu"], "activation_alpha": [0.3]}),
        ("GRU", "bidirectional", {"linear_before_reset": 1}),
        ("GRU", "reverse", {"activations": ["HardSigmoid", "Softsign"], "activation_alpha": [0.3]}),
        ("GRU", "forward", {"clip": 0.5}),
        ("LSTM", "bidirectional", {}),
        ("LSTM", "reverse", {"input_forget": 1}),
        ("LSTM", "forward", {"clip": 0.5}),
    ],
)
def test_recurrent_layer_with_lengths_and_states(op, direction, attributes, tmp_path):
    count = 2 if direction == "bidirectional" else 1
    inputs = [floats(6, 4, 3), *recurrent_weights(op, count), np.int32([6, 1, 0, 4]), floats(count, 4, 5)]
    if op == "LSTM":
        inputs += [floats(count, 5, 4).swapaxes(1, 2).copy(), floats(count, 15)]
    if "activation_alpha" in attributes and op == "GRU":
        attributes = {**attributes, "activation_beta": [0.4]}
    check_op(tmp_path, op, inputs, "y,h,c" if op == "LSTM" else "y,h", hidden_size=5, direction=direction, **attributes)


@pytest.mark.parametrize("op", ["RNN", "LSTM"])
def test_no_steps_end_in_zeros_without_lengths_too(op, tmp_path):
    """On such an input ONNX Runtime's GRU aborts, and its LSTM does not write the last cell."""
    inputs, outputs = "x,w,r,b,,h0,h0" if op == "LSTM" else "x,w,r,b,,h0", "y,h"
    weights = dict(zip("wrb", recurrent_weights(op, 1), strict=True))
    ports = [port("x", ["steps", 2, 3]), port("h0", [1, 2, 5])]
    model = save(tmp_path, graph([node(op, inputs, outputs, hidden_size=5)], ports, outputs, **weights))
    check_compiled_once(model, [{"x": floats(steps, 2, 3), "h0": floats(1, 2, 5)} for steps in (2, 0)])


@pytest.mark.parametrize("axes", [[1], [0, 1], [0, 1, 2]])
def test_the_mean_of_no_elements_is_zero(axes, tmp_path):
    model = save(tmp_path, graph([node("ReduceMean", "x,axes")], [port("x", ["batch", "n", 3])], axes=axes))
    check_compiled_once(model, [{"x": floats(*sizes, 3)} for sizes in [(2, 5), (2, 1), (2, 0), (0, 2)]])


@pytest.mark.parametrize("corners", [0, 1])
def test_the_nearest_element_of_a_grid_is_chosen_before_reflecting(corners, tmp_path):
    grid = np.stack(np.meshgrid(*[np.arange(-4, 4, 0.25, dtype=F)] * 2), -1)[None]
    inputs = [floats(1, 1, 4, 5), grid]
    check_op(tmp_path, "GridSample", inputs, mode="nearest", padding_mode="reflection", align_corners=corners)


def test_an_affine_grid_with_one_row_and_aligned_corners(tmp_path):
    check_op(tmp_path, "AffineGrid", [floats(2, 2, 3), [2, 1, 1, 3]], align_corners=1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_an_omitted_bound_of_clip_is_finite(dtype, tmp_path):
    x = np.array([-np.inf, -2, 3, np.inf, np.nan], dtype)
    nodes = [node("Clip", "x,one"), node("Clip", "x,,one", "z")]
    check_run(save(tmp_path, graph(nodes, [port("x", x.shape, dtype)], "y,z", one=dtype(1))), {"x": x})


SIZES = [(1, 3), (2, 4), (5, 7), (19, 34)]
LAST = [2**63 - 1]

# Each takes x of shape [batch, n, 3].
OPEN_GRAPHS = {
    "reversed": ([node("Slice", "x,a,b,c,d")], {"a": [-1], "b": [-(2**63) + 1], "c": [1], "d": [-1]}),
    "strided": ([node("Slice", "x,a,b,c,d")], {"a": [1], "b": [-1], "c": [1], "d": [2]}),
    "tail": ([node("Slice", "x,a,b,c")], {"a": [-5], "b": LAST, "c": [1]}),
    "open_end": (
        [node("Slice", "x,a,b", "whole"), node("Add", "x,whole")],
        {"a": [0, 0], "b": [10**9, 2**31 - 1]},
    ),
    "last": ([node("Gather", "x,i", axis=1)], {"i": -1}),
    "flattened": ([node("Reshape", "x,s")], {"s": [0, -1]}),
    "uneven_split": ([node("Split", "x", "z,y", axis=1, num_outputs=2)], {}),
    "mirrored": ([node("Pad", "x,p", mode="reflect")], {"p": [0, 2, 0, 0, 1, 0]}),
    "upsampled": ([node("Resize", "x,,s", mode="linear")], {"s": F([1, 2.5, 1])}),
    "top_k": ([node("TopK", "x,k", "y,i", axis=1)], {"k": [3]}),
    "convolved": (
        [
            node("Transpose", "x", "t", perm=[0, 2, 1]),
            node("Conv", "t,w", "c", strides=[2], auto_pad="SAME_UPPER"),
            node("AveragePool", "c", kernel_shape=[2], strides=[2], ceil_mode=1),
        ],
        {"w": floats(4, 3, 3)},
    ),
    "positions": (
        [
            node("Shape", "x", "s"),
            node("Gather", "s,one", "n"),
            node("Cast", "n", "limit", to=1),
            node("Range", "start,limit,step", "r"),
            node("Unsqueeze", "r,axes", "column"),
            node("Add", "x,column"),
        ],
        {"one": 1, "start": F(0), "step": F(1), "axes": [1]},
    ),
    "causal_attention": (
        [node("Attention", "x,x,x", is_causal=1, q_num_heads=1, kv_num_heads=1)],
        {},
    ),
    "lstm": (
        [
            node("Transpose", "x", "t", perm=[1, 0, 2]),
            node("LSTM", "t,w,r,b", "all", hidden_size=5, direction="bidirectional"),
            node("Transpose", "all", perm=[2, 0, 1, 3]),
        ],
        dict(zip("wrb", recurrent_weights("LSTM", 2), strict=True)),
    ),
}


@pytest.mark.parametrize("name", OPEN_GRAPHS)
def test_axes_stay_open(name, tmp_path):
    nodes, constants = OPEN_GRAPHS[name]
    model = save(tmp_path, graph(nodes, [port("x", ["batch", "n", 3])], **constants), opset=23)
    library = check_compiled_once(model, [{"x": floats(*sizes, 3)} for sizes in SIZES])
    assert library.manifest["dims"] == ["batch", "n"]


@pytest.mark.parametrize("length", ["n", 1, 3])
def test_wrapping_more_than_once(length, tmp_path):
    model = save(tmp_path, graph([node("Pad", "x,p", mode="wrap")], [port("x", [2, length])], p=[0, 7, 0, 12]))
    check_compiled_with_reference(model, [{"x": floats(2, n)} for n in ([1, 2, 5, 13] if length == "n" else [length])])


def test_an_inverse_one_sided_transform_pads_its_terms_with_zeros(tmp_path):
    main = graph([node("DFT", "x,n", inverse=1, onesided=1)], [port("x", ["batch", 4, 2])], n=10)
    check_compiled_with_reference(save(tmp_path, main), [{"x": floats(3, 4, 2)}])


def test_a_reshape_that_only_some_sizes_fit_refuses_the_others(tmp_path):
    model = save(tmp_path, graph([node("Reshape", "x,s")], [port("x", ["n"])], s=[-1, 4]))
    check_compiled_once(model, [{"x": floats(4)}, {"x": floats(12)}])({"x": floats(7)}, status=2)


@pytest.mark.parametrize("index", [-4, 3])
def test_an_index_out_of_range_sets_the_status(index, tmp_path):
    model = save(tmp_path, graph([node("Gather", "table,i")], [port("i", [2], np.int64)], table=F([5, 6, 7])))
    library = Library(model, tmp_path / "net", "--cpu", "native")
    assert library({"i": np.int64([-3, 2])})["y"].tolist() == [5, 7]
    assert library({"i": np.int64([1, index])}, status=1)["y"][0] == 6


def test_particlenet_is_compiled_once_for_any_number_of_particles(shared_models, tmp_path):
    model = shared_models / "cms_particlenet_hlt" / "model.onnx"
    library = Library(model, tmp_path, "--cpu", "native")

    def jets(**sizes):
        shapes = {x["name"]: [sizes.get(axis, axis) for axis in x["shape"]] for x in library.manifest["inputs"]}
        return {name: np.ones(shape, F) if "mask" in name else floats(*shape) for name, shape in shapes.items()}

    for inputs in [jets(N=1, n_pf=16, n_sv=1), jets(N=3, n_pf=19, n_sv=4), jets(N=2, n_pf=61, n_sv=7)]:
        for name, wanted in runtime_outputs(model, inputs).items():
            assert_matches(library(inputs)[name], wanted)
    library(jets(N=1, n_pf=15, n_sv=1), status=2)  # Each particle needs 16 neighbours.
