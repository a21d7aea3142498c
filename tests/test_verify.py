"""`ingot verify`: what it passes, what it fails, and what it says."""

import numpy as np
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
