"""What the rows of a batch have in common runs once, and layers that are alike have one piece of code."""

import itertools
import re

import numpy as np
import pytest
from harness import Library, assert_matches, host_levels, ingot
from onnx_models import check_compiled_once, floats, graph, node, port, runtime_session, save


def dump(model, stage, *flags):
    return ingot("compile", model, "-o", model.parent / "dump", "--dump-ir", stage, *flags).stdout


def routines(model):
    """The text of each, by its title."""
    parts = re.split(r"^(\S.*):\n", dump(model, "loops", "--cpu", "native"), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_one_user_meets_many_items(tmp_path):
    nodes = [
        node("MatMul", "user,tower", "hidden", name="user_tower"),
        node("Tanh", "hidden", "taste"),
        node("MatMul", "items,w", "traits", name="item_tower"),
        node("Mul", "traits,taste"),
    ]
    ports = [port("items", ["batch", 12]), port("user", [1, 40])]
    model = save(tmp_path, graph(nodes, ports, tower=floats(40, 24) / 6, w=floats(12, 24)))
    check_compiled_once(model, [{"items": floats(batch, 12), "user": floats(1, 40)} for batch in (0, 1, 64, 131)])
    found = routines(model)
    assert [title for title, text in found.items() if "user_tower" in text] == ["before the rows"]
    assert "item_tower" not in found["before the rows"]


def test_weights_that_are_unpacked_at_run_time(tmp_path):
    nodes = [node("DequantizeLinear", "w,s", "wide", axis=0, block_size=16, name="unpack"), node("MatMul", "x,wide")]
    ports = [port("x", ["batch", "n", 64]), port("w", [64, 40], np.int8), port("s", [4, 40])]
    model = save(tmp_path, graph(nodes, ports))
    weights = {"w": (floats(64, 40) * 20).astype(np.int8), "s": floats(4, 40) / 100}
    check_compiled_once(model, [{"x": floats(batch, n, 64), **weights} for batch, n in [(1, 1), (3, 7), (70, 2)]])
    assert [title for title, text in routines(model).items() if "unpack" in text] == ["before the rows"]


def test_layers_of_many_widths(tmp_path):
    random = np.random.default_rng(0)
    widths = [16, *random.integers(1, 200, 150)]
    nodes, arrays = [], {}
    for i, shape in enumerate(itertools.pairwise(widths)):
        arrays |= {f"w{i}": floats(*shape) / np.float32(shape[0] ** 0.5) / 2, f"b{i}": floats(shape[1])}
        nodes += [node("Gemm", f"x{i},w{i},b{i}", f"sum{i}"), node("Relu", f"sum{i}", f"x{i + 1}")]
    # The last alone would hardly show a fault in the first.
    outputs = ",".join(f"x{i}" for i in range(3, 151, 3))
    model = save(tmp_path, graph(nodes, [port("x0", ["batch", 16])], outputs, **arrays))
    oracle = runtime_session(model)
    for level in host_levels():
        assert len(re.findall(r"^f\d+ for", dump(model, "schedule", "--cpu", level), re.M)) < len(widths)
        library = Library(model, tmp_path / level, "--cpu", level)
        for batch in (1, 5, 67):
            inputs = {"x0": floats(batch, 16)}
            found = library(inputs)
            for name, wanted in oracle(inputs).items():
                assert_matches(found[name], wanted, what=f"{name} on {level}")


@pytest.mark.parametrize("level", host_levels())
@pytest.mark.parametrize("columns", [1001, "n"])
def test_rows_share_a_copy_of_a_wide_matrix(columns, level, tmp_path):
    ports = [port("x", ["batch", 2, 3, 300]), port("w", [2, 300, columns])]
    model = save(tmp_path, graph([node("MatMul", "x,w")], ports))
    flags = ["--cpu", level, *(["--dim", "n=400.."] if columns == "n" else [])]
    assert "bytes of weights, 0 of state, 0 of scratch" not in dump(model, "plan", *flags)
    library = Library(model, tmp_path / "net", *flags)
    for batch, n in [(1, 400), (2, 407), (67, 425)]:
        inputs = {"x": floats(batch, 2, 3, 300), "w": floats(2, 300, n if columns == "n" else columns)}
        assert_matches(library(inputs)["y"], runtime_session(model)(inputs)["y"])
