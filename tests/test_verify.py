"""`ingot verify`: what it passes, what it fails, and what it says."""

import numpy as np
import pytest
from harness import ingot, save_arrays
from text_graph import TextGraph, dense_model

X = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)


def test_verify_compares_with_expected_outputs(tmp_path):
    reference = dense_model(tmp_path / "model.pbtxt")
    assert "OK" in ingot("verify", tmp_path / "model.pbtxt").stdout
    command = ["verify", tmp_path / "model.pbtxt", "--inputs", save_arrays(tmp_path / "in.npz", {"x": X}), "--expected"]
    ingot(*command, save_arrays(tmp_path / "want.npz", {"y": reference(X)}))
    wrong = ingot(*command, save_arrays(tmp_path / "want.npz", {"y": reference(X) + 0.001}), status=1)
    assert "does not give the expected outputs" in wrong.stdout


def test_verify_names_the_ill_conditioned_node(tmp_path):
    graph = TextGraph()
    large = graph.constant(1e6)
    raised = graph.node("AddV2", graph.node("Tanh", graph.input("x", [None, 5])), large)
    graph.node("Exp", graph.node("Sub", raised, large, name="cancellation"), name="y")
    report = ingot("verify", graph.save(tmp_path / "model.pbtxt"), status=1).stdout
    assert "first part at node 'cancellation'" in report
    assert "ill-conditioned" in report


def verify(folder, op, inputs, expected=None, constant=None, status=1):
    """Of a model that is one op, with a constant ahead of its input if one is given."""
    graph = TextGraph()
    x = graph.input("x", [None], inputs.dtype.name)
    graph.node(op, *([] if constant is None else [graph.constant(constant)]), x, name="y")
    flags = ["--inputs", save_arrays(folder / "in.npz", {"x": inputs})]
    flags += [] if expected is None else ["--expected", save_arrays(folder / "want.npz", expected)]
    done = ingot("verify", graph.save(folder / "model.pbtxt"), *flags, status=status)
    assert ("OK" in done.stdout) == (status == 0)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "wrong", [[900, -5000, 70000, -1e9], [1, 2, 3.01, -1e9], [1, 2, np.nan, -1e9], [1, 2, 3, -np.inf], [1, 2, 3]]
)
def test_a_sentinel_hides_nothing(tmp_path, wrong):
    x = np.float32([1, 2, 3, -1e9])
    verify(tmp_path, "Identity", x, {"y": x}, status=0)
    assert "does not give the expected" in verify(tmp_path, "Identity", x, {"y": np.float32(wrong)})


def test_a_small_element_has_a_bound_of_its_own(tmp_path):
    x = np.float32([0, 1, 2, -20])
    verify(tmp_path, "Exp", x, {"y": np.exp(x)}, status=0)
    verify(tmp_path, "Exp", x, {"y": np.exp(x) * np.float32([1, 1, 1, 2])})


def test_it_never_passes_having_compared_nothing(tmp_path):
    x = np.float32([-1, -2])
    assert "holds no arrays" in verify(tmp_path, "Neg", x, {})
    assert "holds 'z'" in verify(tmp_path, "Neg", x, {"z": x})
    assert "nothing was compared" in verify(tmp_path, "Neg", x[:0])
    assert "all NaN" in verify(tmp_path, "Sqrt", x)
    assert "node 'y': an index is out of range, in row 1" in verify(tmp_path, "Gather", np.int32([0, 2]), None, x)


def test_its_own_inputs_suit_the_model(tmp_path):
    graph = TextGraph()
    graph.node("FloorDiv", graph.constant(6, "int32"), graph.input("x", [None], "int32"), name="y")
    assert "integers that are 1" in ingot("verify", graph.save(tmp_path / "model.pbtxt")).stdout
