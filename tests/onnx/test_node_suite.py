"""ONNX's own test cases, through `ingot run`. Each must give its expected outputs or be refused as listed here."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ingot, load_arrays, save_arrays
from onnx import helper, numpy_helper
from onnx_models import runtime_outputs

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
PLAIN_TYPES = {helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bhiqBHIQefd"}

# Patterns of case names, and what the refusal must say.
UNSUPPORTED = "this op is not supported"
REFUSED = {
    r"(adagrad|adam|momentum|nesterov_momentum|ai_onnx_ml|bernoulli|image_decoder|tfidfvectorizer).*": UNSUPPORTED,
    r"(.*deform_conv|det_|melweightmatrix|nonmaxsuppression|roialign|unique).*": UNSUPPORTED,
    r"maxunpool_export_with_output_shape": "runtimes disagree",
    r"resize_downsample_scales_(cubic|linear)_align_corners": "runtimes disagree",
    r"attention_.*qk_matmul_(softcap|bias(_.d_mask(_causal)?)?)": "runtimes disagree",
    r"not_.d": "opset 1,",
    r"scan_sum": "opset 8",
    r"training_dropout(_default)?(_mask)?": "training mode",
}


def is_plain(case):
    graph = onnx.load(case / "model.onnx").graph
    return all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in [*graph.input, *graph.output])


CASES = sorted(case for case in (DATA / "node").iterdir() if is_plain(case))


def name_of(case):
    return case.name.removeprefix("test_")


def refusal_of(case):
    return next((message for names, message in REFUSED.items() if re.fullmatch(names, name_of(case))), None)


def read_arrays(case, kind, ports):
    files = (case / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(len(ports)))
    return {port.name: numpy_helper.to_array(onnx.load_tensor(file)) for port, file in zip(ports, files, strict=True)}


def expected_outputs(case, graph, inputs):
    if re.fullmatch(r"qlinearmatmul_.D_int8_float(16|32)|l2normalization_axis_0", name_of(case)):
        # The files expect bytes that wrap, and NaN for a vector of zeros.
        return runtime_outputs(case / "model.onnx", inputs)
    if name_of(case).startswith("dft_inverse"):
        # The files hold float32 rounding noise above the tolerance, where the exact result is 0.
        exact = np.fft.ifft(inputs["x"].astype(np.float64) @ [1, 1j], axis=1)
        return {"y": np.stack([exact.real, exact.imag], -1).astype(np.float32)}
    return read_arrays(case, "output", graph.output)


def test_most_cases_must_pass():
    assert sum(refusal_of(case) is None for case in CASES) >= 1100


def test_every_listed_op_has_a_test():
    passing = (onnx.load(case / "model.onnx") for case in CASES if refusal_of(case) is None)
    tested = {node.op_type for model in passing for node in model.graph.node}
    for file in Path(__file__).parent.glob("test_onnx_*.py"):
        tested.update(re.findall(r'\("(\w+)",', file.read_text()))
    assert set(json.loads(ingot("ops", "--json").stdout)["onnx"]) <= tested


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_case(case, tmp_path):
    model = case / "model.onnx"
    graph = onnx.load(model).graph
    inputs = read_arrays(case, "input", graph.input)
    command = ("run", model, "--inputs", save_arrays(tmp_path / "in.npz", inputs), "-o", tmp_path / "out.npz")
    if refusal := refusal_of(case):
        assert refusal in ingot(*command, status=1).stderr
        return
    ingot(*command)
    found = load_arrays(tmp_path / "out.npz")
    for name, wanted in expected_outputs(case, graph, inputs).items():
        assert (found[name].dtype, found[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            # The tolerances of ONNX's own runner.
            np.testing.assert_allclose(found[name], wanted, rtol=1e-3, atol=1e-7, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], wanted, err_msg=name)
