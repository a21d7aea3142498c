"""Attention's masks, and the recurrent ops of language models, on run-time axes."""

import numpy as np
import pytest
from harness import Library, assert_matches
from onnx_models import check_compiled_once, check_compiled_with_reference, check_op, floats, graph, node, port, save

F = np.float32
Q, K, V = floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 6)
SEEN = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 0, 1, 1]], bool)


@pytest.mark.parametrize("opset", [23, 25])
@pytest.mark.parametrize("hiding", [None, -np.inf, np.finfo(F).min, -1e9])
def test_a_query_that_sees_no_key(opset, hiding, tmp_path):
    mask = SEEN if hiding is None else np.where(SEEN, 0, hiding).astype(F)
    check_op(tmp_path, "Attention", [Q, K, V, mask], "y,k,v,weights", opset, qk_matmul_output_mode=3, softcap=2.0)


def test_a_causal_mask_and_a_given_one_hide_a_row_together(tmp_path):
    check_op(tmp_path, "Attention", [Q, K, V, SEEN[::-1].copy()], opset=23, is_causal=1)


def test_a_mask_is_added_and_so_does_not_hide_nan(tmp_path):
    keys = K.copy()
    keys[0, 0, 1, 0] = np.nan
    check_op(tmp_path, "Attention", [Q, keys, V, SEEN], opset=23)


def test_softcap_comes_before_the_mask(tmp_path):
    check_op(tmp_path, "Attention", [Q, K, V, floats(3, 5)], "y,k,v,capped", 23, qk_matmul_output_mode=1, softcap=0.5)


@pytest.mark.parametrize("windows", [{}, {"left_window_size": 1}])
def test_a_causal_mask_ends_where_the_cache_does(windows, tmp_path):
    inputs = [Q, K, V, None, None, None, [2, 5]]
    check_op(tmp_path, "Attention", inputs, opset=25 if windows else 24, is_causal=1, **windows)


@pytest.mark.parametrize("open_length", [False, True])
@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize(
    "mask", [np.array([[True], [False], [True]]), F([[0.5], [-np.inf], [2]])], ids=["bool", "float"]
)
def test_a_mask_of_one_column_broadcasts_in_opset_23_and_is_padded_later(mask, opset, open_length, tmp_path):
    """ONNX Runtime refuses it, so it gets the mask that the specification makes of it."""
    ports = [port("mask", [3, "n" if open_length else 1], mask.dtype)]
    model = save(tmp_path, graph([node("Attention", "q,k,v,mask")], ports, q=Q, k=K, v=V), opset)
    found = Library(model, tmp_path / "net", "--cpu", "native")({"mask": mask})["y"]
    whole = np.repeat(mask, 5, 1)
    if opset > 23:
        whole[:, 1:] = False if mask.dtype == bool else -np.inf
    assert_matches(found, check_op(tmp_path, "Attention", [Q, K, V, whole], opset=opset)["y"], 1e-5)


@pytest.mark.parametrize(("heads", "decay"), [({"q_num_heads": 4}, 2), ({"q_num_heads": 2, "v_num_heads": 4}, 12)])
def test_linear_attention_over_any_number_of_steps(heads, decay, tmp_path):
    value_heads = heads.get("v_num_heads", 2)
    widths = {"q": heads["q_num_heads"] * 3, "k": 6, "v": value_heads * 5, "decay": decay, "beta": value_heads}
    ports = [port(name, ["batch", "steps", width]) for name, width in widths.items()]
    attention = node("LinearAttention", "q,k,v,past,decay,beta", "y,last,all", kv_num_heads=2, **heads)
    main = graph([attention], [*ports, port("past", ["batch", value_heads, 3, 5])], "y,last,all")
    feeds = [
        {name: floats(batch, steps, width) / 3 for name, width in widths.items()}
        | {"past": floats(batch, value_heads, 3, 5)}
        for batch, steps in [(1, 1), (3, 7), (2, 0)]
    ]
    check_compiled_with_reference(save(tmp_path, main, 29), feeds)


def test_a_causal_convolution_over_any_number_of_steps(tmp_path):
    convolution = node("CausalConvWithState", "x,w,b,past", "y,present", activation="silu")
    ports = [port("x", ["batch", 6, "steps"]), port("past", ["batch", 6, 3])]
    model = save(tmp_path, graph([convolution], ports, "y,present", w=floats(6, 1, 4), b=floats(6)), 27)
    check_compiled_once(model, [{"x": floats(b, 6, n), "past": floats(b, 6, 3)} for b, n in [(1, 1), (2, 21)]])
