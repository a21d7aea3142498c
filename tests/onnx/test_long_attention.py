"""Attention is made a few queries at a time, however it was exported."""

import ctypes
import re

import numpy as np
import pytest
from harness import Library, assert_matches, host_levels, ingot
from onnx_models import floats, graph, node, port, runtime_session, save

SCORES = [node("Transpose", "k", "kt", perm=[0, 1, 3, 2]), node("MatMul", "q,kt", "scores")]
# The values come last, as they do where they are projected just before their use.
WEIGHTED = [node("Softmax", "biased", "p", axis=-1), node("Tanh", "v", "values"), node("MatMul", "p,values")]
FORMS = {
    "op": [node("Attention", "q,k,v")],
    "causal op": [node("Attention", "q,k,v", is_causal=1)],
    "mask of keys": [*SCORES, node("Add", "scores,mask", "biased"), *WEIGHTED],
    "pair bias": [*SCORES, node("Add", "scores,pairs", "biased"), *WEIGHTED],
    "einsum": [node("Einsum", "q,k", "biased", equation="bhqd,bhkd->bhqk"), *WEIGHTED],
    "cache": [
        node("Concat", "v,k", "keys", axis=2),
        node("Concat", "k,v", "values", axis=2),
        node("Attention", "q,keys,values"),
    ],
}


def shapes(batch, heads, queries, keys, width):
    return {
        "q": [batch, heads, queries, width],
        "k": [batch, heads, keys, width],
        "v": [batch, heads, keys, width],
        "mask": [batch, 1, 1, keys],
        "pairs": [batch, 1, queries, keys],
    }


@pytest.mark.parametrize(("heads", "width"), [(1, 8), (3, 32)])
@pytest.mark.parametrize("form", FORMS)
def test_scratch_is_linear_in_the_length(form, heads, width, tmp_path):
    used = {name for step in FORMS[form] for name in step.input}
    ports = [port(name, shape) for name, shape in shapes("batch", heads, "n", "m", width).items() if name in used]
    model = save(tmp_path, graph(FORMS[form], ports), 23)
    library, session = Library(model, tmp_path / "out", "--cpu=native"), runtime_session(model)
    for batch, queries, keys in [(1, 1, 1), (2, 17, 40), (1, 33, 33), (3, 100, 7), (1, 150, 150)]:
        sizes = shapes(batch, heads, queries, keys, width)
        inputs = {
            name: floats(*shape, i + 1)[..., 0].copy() / 2
            for i, (name, shape) in enumerate(sizes.items())
            if name in used
        }
        assert_matches(library(inputs)["y"], session(inputs)["y"], what=sizes)
    dims = (ctypes.c_int64 * 3)(*({"batch": 1}.get(axis, 10_000) for axis in library.manifest["dims"]))
    assert 0 < library.c.net_scratch_bytes(dims) < 40e6


GUARDED = [node("IsNaN", "p", "lost"), node("Where", "lost,zero,p", "kept"), node("MatMul", "kept,v")]


@pytest.mark.parametrize("ending", [[node("MatMul", "p,v")], GUARDED])
def test_scaling_the_results_keeps_rows_that_are_not_finite(ending, tmp_path):
    nodes = [*SCORES, node("Add", "scores,pairs", "biased"), node("Softmax", "biased", "p", axis=-1), *ending]
    ports = [port(name, shape) for name, shape in shapes("batch", 2, "n", "n", 8).items() if name != "mask"]
    model = save(tmp_path, graph(nodes, ports, zero=np.float32(0)))
    inputs = {name: floats(*shape) for name, shape in shapes(1, 2, 40, 40, 8).items() if name != "mask"}
    pairs = inputs["pairs"][0, 0]
    pairs[0], pairs[1, 3], pairs[2, 5], pairs[3, 1:], pairs[4, ::2] = -np.inf, np.nan, np.inf, -np.inf, -95

    scores = inputs["q"].astype(float) @ inputs["k"].swapaxes(2, 3) + pairs
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    wanted = (np.nan_to_num(weights) if ending is GUARDED else weights) @ inputs["v"]
    assert_matches(Library(model, tmp_path / "out", "--cpu=native")(inputs)["y"], wanted.astype(np.float32))
    rewrites = ingot("compile", model, "-o", tmp_path / "out", "--cpu=native", "--dump-ir=rewrites").stdout
    assert rewrites.count("softmax") == 2


@pytest.mark.parametrize("level", host_levels())
@pytest.mark.parametrize(("dtype", "least"), [(np.float32, -110), (np.float64, -760)])
def test_softmax_reaches_the_subnormals(dtype, least, level, tmp_path):
    x = np.stack([np.zeros(20_001), np.linspace(least, -40, 20_001)], 1).astype(dtype)
    x[:2, 1] = -np.inf, -1e30
    model = save(tmp_path, graph([node("Softmax", "x")], [port("x", ["batch", 2], dtype)]))
    found = Library(model, tmp_path / "out", "--cpu", level)({"x": x})["y"][:, 1]
    np.testing.assert_array_max_ulp(found, np.exp(x[:, 1].astype(np.longdouble)).astype(dtype), 3)


def causal_by_hand(mask, adds):
    nodes = [
        *SCORES,
        node("Shape", "q", "queries", start=2, end=3),
        node("Shape", "k", "keys", start=2, end=3),
        *(node("Squeeze", name, f"{name}_count") for name in ("queries", "keys")),
        node("Sub", "keys_count,queries_count", "past"),
        node("Range", "past,keys_count,one", "rows"),
        node("Range", "none,keys_count,one", "columns"),
        node("Unsqueeze", "rows,second", "column"),
        node("Greater", "columns,column", "hidden"),
        *(
            [node("Where", "hidden,mask,zero", "bias"), node("Add", "scores,bias", "biased")]
            if adds
            else [node("Where", "hidden,mask,scores", "biased")]
        ),
        node("Softmax", "biased", "p", axis=-1),
        node("MatMul", "p,v"),
    ]
    return nodes, {"one": 1, "none": 0, "second": [1], "mask": np.float32(mask), "zero": np.float32(0)}


@pytest.mark.parametrize("width", [8, 32])
@pytest.mark.parametrize(("mask", "adds"), [(-np.inf, True), (-1e4, True), (-1e9, False), (None, None)])
def test_keys_that_a_causal_mask_hides_are_skipped_unless_they_show(mask, adds, width, tmp_path):
    nodes, constants = causal_by_hand(mask, adds) if mask else (FORMS["causal op"], {})
    ports = [port(name, shape) for name, shape in shapes("batch", 2, "n", "m", width).items() if name in "qkv"]
    model = save(tmp_path, graph(nodes, ports, **constants), 23)
    library, session = Library(model, tmp_path / "out", "--cpu=native"), runtime_session(model)
    plan = ingot("compile", model, "-o", tmp_path / "out", "--cpu=native", "--dump-ir=plan").stdout
    assert re.search(r"reducing %\d<.*\$part", plan)
    for queries, keys in [(1, 1), (1, 70), (100, 100), (33, 150), *([(90, 40)] if mask == -1e9 else [])]:
        sizes = shapes(2, 2, queries, keys, width)
        inputs = {name: floats(*sizes[name], i + 1)[..., 0] / 2 for i, name in enumerate("qkv")}
        assert_matches(library(inputs)["y"], session(inputs)["y"], what=sizes)
        if not mask or queries != 100:
            continue
        # In the last key, these reach the queries from which the mask should hide it.
        for name, number in [("v", np.nan), ("v", np.inf), ("k", np.nan), ("k", 2.0**20)]:
            spoilt = inputs | {name: inputs[name].copy()}
            spoilt[name][1, 1, -1, 0] = number
            assert_matches(library(spoilt)["y"], session(spoilt)["y"], what=(name, number))


def test_scores_that_are_an_output_too_are_whole(tmp_path):
    ports = [port(name, shape) for name, shape in shapes("batch", 2, "n", "n", 32).items() if name != "pairs"]
    model = save(tmp_path, graph(FORMS["mask of keys"], ports, "y,p"))
    inputs = {name: np.abs(floats(*shape)) / 4 for name, shape in shapes(2, 2, 70, 70, 32).items() if name != "pairs"}
    found = Library(model, tmp_path / "out", "--cpu=native")(inputs)
    for name, wanted in runtime_session(model)(inputs).items():
        assert_matches(found[name], wanted)
