"""Axes with different names stay different, unless they must be equal."""

import numpy as np
import pytest
from harness import Library, ingot
from onnx_models import check_compiled_once, floats, graph, node, port, save


def pair(folder, nodes, a=("users", 4), b=("items", 4), **constants):
    return save(folder, graph(nodes, [port("a", a), port("b", b)], **constants))


def rows(*sizes):
    return [{"a": floats(a, 4), "b": floats(b, 4) + 1} for a, b in sizes]


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Mul", "a,b")],
        [node("Less", "a,b", "t"), node("Where", "t,b,a")],
        [node("Sum", "a,b,a", "t"), node("MatMul", "t,w", "u"), node("Softmax", "u", axis=0)],
        [node("Einsum", "a,b", equation="ki,ki->k")],
        [node("Shape", "b", "s"), node("Expand", "a,s")],
    ],
    ids=lambda nodes: nodes[0].op_type,
)
def test_a_size_of_one_broadcasts_at_run_time(nodes, tmp_path):
    model = pair(tmp_path, nodes, w=floats(4, 20))
    library = check_compiled_once(model, rows((1, 100), (70, 1), (3, 3), (1, 1), (1, 0)))
    assert library.manifest["dims"] == ["users", "items"]
    library(rows((2, 3))[0], status=2)
    ingot("verify", model)


def test_one_user_is_joined_to_each_item(tmp_path):
    nodes = [node("Mul", "a,b", "t"), node("Concat", "t,b", axis=1)]
    library = check_compiled_once(pair(tmp_path, nodes), rows((1, 100), (3, 3)))
    library(rows((3, 1))[0], status=2)


def test_the_batch_axes_of_a_product_broadcast(tmp_path):
    model = pair(tmp_path, [node("MatMul", "a,b")], ("m", 2, 4), ("n", 4, 3))
    check_compiled_once(model, [{"a": floats(m, 2, 4), "b": floats(n, 4, 3)} for m, n in ((1, 5), (5, 1), (2, 2))])


def test_axes_that_must_be_equal_merge(tmp_path):
    library = check_compiled_once(pair(tmp_path, [node("Concat", "a,b", axis=1)]), rows((3, 3)))
    assert len(library.manifest["dims"]) == 1


@pytest.mark.parametrize("names", [("s0 + 1", "s0 - 1"), ("粒子", "頂点"), ("a.b", "a_b"), ("1", "n1")])
def test_names_stay_distinct(names, tmp_path):
    model = pair(tmp_path, [node("Concat", "a,b", axis=0)], (names[0], 4), (names[1], 4))
    assert len(set(check_compiled_once(model, rows((2, 5))).manifest["dims"])) == 2
    fixed = Library(model, tmp_path / "fixed", "--cpu=native", f"--dim={names[0]}=2")
    assert fixed(rows((2, 7))[0])["y"].shape == (9, 4)


def test_an_untaken_branch_asks_nothing_of_the_sizes(tmp_path):
    first = graph([node("Gather", "x,zero", "first")], [], "first", "then")
    none = graph([node("Constant", "", "none", value_float=-1.0)], [], "none", "else")
    nodes = [
        node("Size", "x", "n"),
        node("Greater", "n,zero", "c"),
        node("If", "c", then_branch=first, else_branch=none),
    ]
    model = save(tmp_path, graph(nodes, [port("x", ["n"])], zero=np.int64(0)))
    check_compiled_once(model, [{"x": floats(size)} for size in (0, 1, 3)])
