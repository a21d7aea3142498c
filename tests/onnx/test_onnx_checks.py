"""Status 1 where ONNX Runtime raises an error, and only there."""

import numpy as np
import pytest
from harness import Library
from onnx_models import check_compiled_once, graph, node, port, runtime_outputs, save

TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)
# A node over a constant and x, with a value of x that it takes and one that it does not.
CASES = {
    "div": (node("Div", "c,x"), np.int32([7, -7]), np.int32([2, 3]), 0),
    "div_of_bytes": (node("Div", "c,x"), np.uint8([7, 200]), np.uint8([2, 3]), 0),
    "mod": (node("Mod", "c,x"), np.int64([7, -7]), np.int64([2, 3]), 0),
    "fmod": (node("Mod", "c,x", fmod=1), np.int32([7, -7]), np.int32([2, 3]), 0),
    "gather": (node("Gather", "c,x"), TABLE, np.int64([-3, 2]), -4),
    "lengths": (node("ReverseSequence", "c,x"), TABLE, np.int64([0, 3]), 4),
    "classes": (node("NegativeLogLikelihoodLoss", "c,x"), TABLE, np.int64([0, 1, 1]), 2),
    "ratio": (node("Dropout", "c,x"), TABLE, np.array(0.5, np.float32), 1),
}


@pytest.mark.parametrize("name", CASES)
def test_a_bad_element_names_its_node(name, tmp_path):
    op, constant, x, bad = CASES[name]
    op.name = "culprit"
    model = save(tmp_path, graph([op], [port("x", x.shape, x.dtype)], c=constant))
    library = check_compiled_once(model, [{"x": x}])
    x = x.copy()
    x.flat[-1] = bad
    with pytest.raises(Exception, match="Non-zero status"):
        runtime_outputs(model, {"x": x})
    library({"x": x}, status=1)
    assert library.failure[0].startswith("node 'culprit': ")


def test_a_negative_power_of_an_integer_is_no_error(tmp_path):
    model = save(tmp_path, graph([node("Pow", "c,x")], [port("x", [3], np.int32)], c=np.int32([2, 1, -1])))
    check_compiled_once(model, [{"x": np.int32([-1, -2, -3])}])


def test_a_name_stays_text(tmp_path):
    name = '"*/ %s {0}\\\n'
    division = node("Div", "x,x", name=name)
    library = Library(save(tmp_path, graph([division], [port("x", ["n"], np.int32)])), tmp_path, "--cpu=native")
    library({"x": np.int32([1, 1, 0])}, status=1)
    assert name[:-2] in library.failure[0]
    assert library.failure[1] == 2
