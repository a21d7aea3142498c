"""The policies that LLVM's trainer hands over."""

import ctypes

import numpy as np
import pytest
from flat_model import litert
from harness import Library, assert_matches, guarded
from shared_cases import Case

POLICIES = ["mlgo_inliner_ppo", "mlgo_regalloc_ppo"]


def draw(library, inputs, output, count):
    """Calls the model many times on the same buffers, which the harness would map anew for each call."""
    arrays = [np.ascontiguousarray(inputs[port["name"]]) for port in library.manifest["inputs"]]
    results = {port["name"]: np.zeros(port["shape"], port["dtype"]) for port in library.manifest["outputs"]}
    scratch = guarded([library.c.net_scratch_bytes(None)], np.uint8)
    lists = [
        (ctypes.c_void_p * len(each))(*(array.ctypes.data for array in each)) for each in (arrays, results.values())
    ]
    memory = [ctypes.c_void_p(block.ctypes.data) for block in (library.state, scratch)]
    for _ in range(count):
        assert library.c.net_run(None, *lists, *memory) == 0
        yield results[output].item()


@pytest.mark.parametrize("name", POLICIES)
def test_twin_decides_as_the_saved_model(shared_models, tmp_path, name):
    case = Case(shared_models / name)
    library = Library(case.model / "model.tflite", tmp_path, "--cpu", "native", "--signature", "action")
    for inputs, wanted in case.pairs():
        case.assert_matches(library(inputs), wanted)


@pytest.mark.parametrize("name", POLICIES)
def test_collect_policy_samples_from_its_logits(shared_models, tmp_path, name):
    draws = 5000
    case = Case(shared_models / name)
    path = case.folder / "collect" / "model.tflite"
    library = Library(path, tmp_path, "--cpu", "native", "--signature", "action", seed=1)
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF)
    reference = interpreter.get_signature_runner("action")
    action, logits = sorted(library.manifest["outputs"], key=lambda port: port["dtype"] == "float32")

    for inputs, _ in case.pairs():
        wanted = reference(**inputs)[logits["name"]][0]
        allowed = wanted > np.finfo(np.float32).min
        found = library(inputs)[logits["name"]][0]
        assert_matches(found[allowed], wanted[allowed])
        np.testing.assert_array_equal(found[~allowed], wanted[~allowed])

        counts = np.bincount(list(draw(library, inputs, action["name"], draws)), minlength=len(wanted))
        assert not counts[~allowed].any()
        chances = np.exp(wanted.astype(float) - wanted.max())
        chances /= chances.sum()
        assert np.all(np.abs(counts - draws * chances) <= 5 * np.sqrt(draws * chances * (1 - chances)) + 2)
