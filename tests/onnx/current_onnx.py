"""The current release of ONNX. It cannot share a process with TensorFlow, so each use runs this file in another."""

import os
import pickle
import re
import sys
from pathlib import Path

from harness import ROOT, shell

PACKAGES = Path(sys.prefix) / "onnx-current"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def call(function, folder, *arguments):
    assert PACKAGES.exists(), f"{PACKAGES} is missing; run `make .venv/installed`"
    message = folder / "call.pickle"
    message.write_bytes(pickle.dumps((function.__name__, arguments)))
    paths = os.pathsep.join(map(str, [PACKAGES, ROOT / "tests"]))
    shell(sys.executable, __file__, message, env={**os.environ, "PYTHONPATH": paths})
    return pickle.loads(message.read_bytes())


def node_cases():
    """By name: the model's bytes, its inputs, the expected outputs, and their relative and absolute tolerance."""
    import numpy as np
    from onnx import TensorProto, numpy_helper
    from onnx.backend.test.loader import load_model_tests

    def by_name(ports, values):
        arrays = (numpy_helper.to_array(value) if isinstance(value, TensorProto) else value for value in values)
        return {port.name: np.asarray(x) if np.isscalar(x) else x for port, x in zip(ports, arrays, strict=True)}

    cases = {}
    for case in load_model_tests(kind="node"):
        ((inputs, outputs),) = case.data_sets
        graph = case.model.graph
        arrays = by_name(graph.input, inputs), by_name(graph.output, outputs)
        cases[case.name.removeprefix("test_")] = case.model.SerializeToString(), *arrays, case.rtol, case.atol
    return cases


def reference_outputs(model, feeds):
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(str(model))
    return [dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True)) for inputs in feeds]


def saved_with_defaults(source, target):
    import onnx

    onnx.save(onnx.helper.make_model(onnx.load(source).graph), target)


if __name__ == "__main__":
    import onnx

    assert re.search(f"^onnx=={onnx.__version__}$", REQUIREMENTS.read_text(), re.MULTILINE), "install it again"
    name, arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[1]).write_bytes(pickle.dumps(globals()[name](*arguments)))
